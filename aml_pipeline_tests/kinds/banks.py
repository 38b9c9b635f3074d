"""Small banks as canonical tables, written by hand or drawn at random."""

import numpy as np
import polars as pl

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.features.ledger.build import fit_plan
from aml_pipeline.features.ledger.customers.review import fit_customer_plan
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.settings.clock import DAY, FOREVER, Clock
from aml_pipeline.settings.features import FeatureSettings
from aml_pipeline.settings.parties import CustomersFile
from aml_pipeline.sources.tables import LABEL_SCHEMA, Facts, Tables

CLOCK = Clock(dated=True)
DATES = {"valid_from": pl.Int64, "valid_to": pl.Int64}
KYC = CustomersFile(path=".", id="id", attributes=["segment", "turnover"])


def kind(unit="customer", period="month", kyc=True):
    recipe = CaseRecipe(
        unit=unit,
        labelled=unit,
        clock=CLOCK,
        links={},
        external_accounts=["CASH"],
        review_period=None if unit == "payment" else period,
        knows_own_accounts=True,
        knows_customers=kyc and unit != "payment",
    )
    return kind_of(recipe)


def bank(payments, owners, customers=(), verdicts=(), labelled="customer"):
    """Payments are (day, sender, receiver, amount), and days count from 1 January 1970."""
    names = ["day", "sender", "receiver", "amount"]
    rows = pl.DataFrame(payments, names, orient="row").with_row_index("number")
    rows = rows.select(
        id=pl.format("p{}", "number"),
        time=(pl.col("day") * DAY).cast(pl.Int64),
        sender="sender",
        receiver="receiver",
        amount=pl.col("amount").cast(pl.Float64),
        currency=pl.lit(None, pl.String),
        amount_received=pl.lit(None, pl.Float64),
        currency_received=pl.lit(None, pl.String),
        tie=pl.col("number").cast(pl.UInt64),
    )
    held = pl.DataFrame(owners, {"account": pl.String, "customer": pl.String} | DATES, orient="row")
    known = (
        {"id": pl.String}
        | DATES
        | {"attribute:segment": pl.String, "attribute:turnover": pl.Float64}
    )
    frames = {
        "payments": rows,
        "accounts": held.select(id="account", name="account").unique(),
        "owners": held,
        "customers": pl.DataFrame(list(customers), known, orient="row"),
        "labels": pl.DataFrame(list(verdicts), LABEL_SCHEMA),
    }
    return Tables(frames, Facts(CLOCK, labelled))


def always(**holders):
    return [(account, name, None, None) for account, names in holders.items() for name in names]


def random_bank(seed, days=210):
    """It has joint accounts, changes of holder and of KYC, and an account named as a customer."""
    rng = np.random.default_rng(seed)
    accounts, people = [f"a{n}" for n in range(15)] + ["c1"], [f"c{n}" for n in range(9)]
    parties = [*accounts, "CASH", "CASH", "CASH", "x0", "x1", "c2"]
    payments = [
        (day, *map(str, rng.choice(parties, 2)), int(rng.choice([40, 900, 6000, 9500])))
        for day in sorted(rng.uniform(0, days, 700).round(1))
    ]
    owners, customers = [], []
    for account in accounts:
        first, second, third = map(str, rng.choice(people, 3, replace=False))
        change = int(rng.integers(days)) * DAY
        owners += [(account, first, None, change - 1), (account, second, change, None)]
        owners += [(account, third, None, None)] * int(rng.random() < 0.4)
    for person in people:
        change = int(rng.integers(days)) * DAY
        for span in ((0, change - 1), (change, None)):
            customers.append(
                (
                    person,
                    *span,
                    str(rng.choice(["sme"] * 5 + ["student"])),
                    rng.integers(1, 9) * 1e3,
                )
            )
    return bank(payments, owners, customers)


def plan_for(cases_kind, data):
    settings = FeatureSettings(windows=["1d", "7d", "28d"])
    plan = fit_plan(data.ledger, FOREVER, settings, 0)
    customers = fit_customer_plan(data.cases.table, cases_kind.recipe.periods, KYC, 8)
    return plan.model_copy(update={"customers": customers})


def features(cases_kind, tables, plan=None):
    """A table of every case's features, by its id."""
    data = cases_kind.build(tables)
    found = cases_kind.features(
        data, plan or plan_for(cases_kind, data), False, range(len(data.cases.table))
    )
    table = pl.DataFrame(found.values, list(found.names), orient="row")
    return table.with_columns(data.cases.table["case_id"]).sort("case_id")
