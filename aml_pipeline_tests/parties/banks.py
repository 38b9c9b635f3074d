"""A bank of three accounts and three customers, whose tables a test can write anew."""

from aml_pipeline.admission.start import start_run
from aml_pipeline.training.tables import SourceTables, ValidatedTables
from aml_pipeline_tests.ledger.books import Book
from aml_pipeline_tests.sources.ledgers import write

IBAN_1, IBAN_2 = "DE89370400440532013000", "DE02120300000000202051"
OUTSIDER = "GB29NWBK60161331926819"
HEADERS = {
    "accounts": "account_no,iban",
    "owners": "account_no,customer_id,since,until",
    "customers": "customer_id,since,until,segment,turnover",
}
ROWS = {
    "accounts": [f"001,{IBAN_1}", f"002,{IBAN_2}", "003,"],
    "owners": ["001,C1,,", f"{IBAN_2},C1,,", "002,C2,2024-01-01,9999-12-31", "003,C3,,"],
    "customers": [
        "C1,2024-01-01,,student,100",
        "C1,2024-03-02,,retail,2500.5",
        "C2,2024-01-01,9999-12-31,sme,9000",
        "C3,2024-01-01,2024-06-30,retail,",
    ],
}
PAYMENTS = [
    f"p1,2024-03-01 09:00,001,{IBAN_2},10",
    "p2,2024-03-01 10:00,de89 3704 0044 0532 0130 00,003,20",
    f"p3,2024-03-02 09:00,002,{OUTSIDER},30",
    "p4,2024-03-02 10:00,gb29 nwbk 6016 1331 9268 19,003,40",
]
DATES = {"valid_from": "since", "valid_to": "until"}
TABLES = {
    "accounts": {"path": "accounts.csv", "id": "account_no", "aliases": ["iban"]},
    "owners": {"path": "owners.csv", "account": "account_no", "customer": "customer_id", **DATES},
    "customers": {
        "path": "customers.csv",
        "id": "customer_id",
        "attributes": ["segment", "turnover"],
        **DATES,
    },
}


class Bank(Book):
    def __post_init__(self):
        self.configure()
        self.write("day1.csv", PAYMENTS)
        for role, rows in ROWS.items():
            self.rewrite(role, rows)

    def configure(self, **settings):
        return super().configure(**{"unit": "customer", **TABLES} | settings)

    def rewrite(self, role, rows):
        return write(self.folder / f"{role}.csv", HEADERS[role], *rows)

    def append(self, role, *rows):
        self.rewrite(role, [*ROWS[role], *rows])
        return self.admit()

    def validated(self):
        run = start_run(self.home, "bank")
        SourceTables(run).materialise()
        ValidatedTables(run).materialise()
        return ValidatedTables(run)

    def rows(self, role):
        return self.ledger.parties()[role].rows()

    def sides(self):
        return self.payments().select("sender", "receiver").rows()
