"""Random payments, the bookings that a bank would hold for them, and a home that admits those."""

import random
from datetime import datetime, timedelta

import polars as pl
import yaml

import aml_pipeline
from aml_pipeline_tests.ledger.books import Book
from aml_pipeline_tests.sources.ledgers import write

CURRENCIES = {"001": "EUR", "002": "EUR", "003": "EUR", "004": "USD", "005": "SEK"}
RATES = {"EUR": 1, "USD": 1.25, "SEK": 10}
OUTSIDERS = ["FR7630006000011234567890189", "NL91ABNA0417164300", None]
HEADER = "id,ref,time,account,other,dc,amount,currency"
COLUMNS = {
    **{name: name for name in ("id", "time", "account", "amount", "currency")},
    **{"payment": "ref", "counterparty": "other", "direction": "dc"},
}
ACCOUNTS = {"path": "accounts.csv", "id": "account", "aliases": ["iban"]}
PAYMENT = ["time", "sender", "receiver", "amount", "currency"]


def iban(account):
    return f"DE89370400440532013{account}" if account in CURRENCIES or account == "006" else account


def draw_bank(seed, references="unique", count=120):
    """The payments and their bookings. Few accounts, amounts and times make for many repeats.

    Only a reference of its own shows which side is whose when credits also come before debits.
    """
    rng, payments, bookings = random.Random(seed), [], []
    for number in range(count):
        time = datetime(2024, 3, 1) + timedelta(hours=12 * rng.randrange(60))
        sender, receiver = rng.sample([*CURRENCIES, *CURRENCIES, *OUTSIDERS], 2)
        if not {sender, receiver} & CURRENCIES.keys():
            sender = "001"
        worth, ref = rng.choice([20, 100, 400]), {"unique": f"r{number}", "reused": "batch"}
        sides = [
            {"account": own, "other": iban(other), "dc": flag, "currency": CURRENCIES[own]}
            | {"amount": float(worth * RATES[CURRENCIES[own]]), "ref": ref.get(references)}
            | {"time": time, "id": f"b{number}{flag}"}
            for own, other, flag in [(sender, receiver, "D"), (receiver, sender, "C")]
            if own in CURRENCIES
        ]
        if len(sides) == 2 and (lag := rng.choice([0, 0, 1, 24, 72])):
            if references == "unique" and rng.random() < 0.5:
                sides.reverse()
            sides[1]["time"] += timedelta(hours=lag)
        first = sides[0]
        parties = (sender or "(none)", receiver or "(none)")
        payments.append((time, *parties, first["amount"], first["currency"]))
        bookings += sides
    return sorted(payments), pl.DataFrame(bookings, infer_schema_length=None)


class Bank(Book):
    def configure(self, columns=None, **settings):
        """A setting or column that is None is left out."""
        columns = {role: name for role, name in (COLUMNS | (columns or {})).items() if name}
        entry = {"format": "bookings", "path": "in", "columns": columns, "accounts": ACCOUNTS}
        entry = {name: value for name, value in (entry | settings).items() if value is not None}
        (self.folder / "in").mkdir(parents=True, exist_ok=True)
        (self.folder / "aml.yaml").write_text(yaml.safe_dump({"datasets": {"bank": entry}}))
        self.list_accounts(*CURRENCIES)
        return self

    def list_accounts(self, *accounts):
        rows = (f"{account},{iban(account)}" for account in accounts)
        write(self.folder / "accounts.csv", "account,iban", *rows)

    def write(self, name, rows, more_columns=""):
        return write(self.folder / "in" / name, HEADER + more_columns, *rows)

    def export(self, name, bookings):
        bookings.write_csv(self.folder / "in" / name)

    def loaded(self):
        return aml_pipeline.load("bank", "payments", self.folder / "aml.yaml").collect()

    def summary(self):
        """Each payment's id, parties and amount."""
        return sorted(self.payments().select("id", "sender", "receiver", "amount").rows())


def plain(payments):
    """As `draw_bank` gives them."""
    times = pl.col("time").cast(pl.Datetime("us"))
    return sorted(payments.with_columns(times).select(PAYMENT).rows())


def row(name, day, account, other, flag, amount, ref="", currency="EUR"):
    time = datetime(2024, 3, 1, 9) + timedelta(days=day)
    return f"{name},{ref},{time},{account},{iban(other)},{flag},{amount},{currency}"
