"""A payment's own fields: its local features."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import polars.selectors as cs

from aml_pipeline.cases.ledger import EXTERNAL, OWN_MOVE, Ledger
from aml_pipeline.errors import UserError
from aml_pipeline.features.ledger.columns import Column
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.features.table import Feature
from aml_pipeline.sources.tables import ATTRIBUTE

_JUST_UNDER = 0.9  # of a reporting limit
_MOST_ZEROS = 6


def fit_numbers(payments: pl.DataFrame) -> tuple[str, ...]:
    return tuple(sorted(payments.select(cs.starts_with(ATTRIBUTE) & cs.numeric()).columns))


def fit_categories(payments: pl.DataFrame, most: int) -> dict[str, tuple[str, ...]]:
    """The commonest values of each text attribute, and of the currency where there are several."""
    names = sorted(payments.select(cs.starts_with(ATTRIBUTE) - cs.numeric()).columns)
    if "currency" in payments.columns and payments["currency"].n_unique() > 1:
        names.insert(0, "currency")
    return {name: _commonest(payments[name], most) for name in names}


def _commonest(values: pl.Series, most: int) -> tuple[str, ...]:
    counts = values.drop_nulls().rename("value").value_counts().cast({"value": pl.String})
    return tuple(counts.sort("count", "value", descending=[True, False])["value"].head(most))


def own_fields(ledger: Ledger, plan: FeaturePlan) -> Iterator[Column]:
    amount = Feature("amount", "amount", "an amount of {value}")
    yield Column(amount, plan.money.worth(ledger.payments))
    zeros = Feature("amount_zeros", "amount", "a round amount that ends in {value} zeros")
    yield Column(zeros, trailing_zeros(ledger))
    for name, number in numeric_attributes(ledger, plan):
        phrase = f"{escaped(name)} is {{value}}"
        yield Column(Feature(f"{name} (number)", "attributes", phrase), number)
    for flag, values in flags(ledger, plan):
        phrase = f"the payment is {flag.phrase} (1 yes, 0 no): {{value}}"
        yield Column(Feature(flag.name, flag.family, phrase), values)


def trailing_zeros(ledger: Ledger) -> np.ndarray:
    """Of the amount as it was paid; none for an amount of zero."""
    amounts = ledger.payments["amount"].to_numpy()
    zeros = np.zeros(len(amounts), np.int8)
    rows = np.flatnonzero((amounts != 0) & (amounts == np.rint(amounts)))
    for power in range(1, _MOST_ZEROS + 1):
        rows = rows[amounts[rows] % 10**power == 0]
        zeros[rows] = power
    return zeros


def numeric_attributes(ledger: Ledger, plan: FeaturePlan) -> Iterator[tuple[str, np.ndarray]]:
    for column in plan.numbers:
        yield (
            column.removeprefix(ATTRIBUTE),
            declared(ledger.payments, column, numeric=True).to_numpy(),
        )


def under_a_limit(ledger: Ledger, plan: FeaturePlan, share: float) -> np.ndarray:
    """Whether each amount is under a reporting limit, and at least `share` of that limit."""
    size = np.abs(ledger.payments["amount"].to_numpy())
    under = np.zeros(len(ledger), bool)
    for limit in plan.reporting_limits:
        under |= (size >= share * limit) & (size < limit)
    return under


def flags(ledger: Ledger, plan: FeaturePlan) -> Iterator[tuple[Feature, np.ndarray]]:
    """What a payment is or is not. Each phrase completes "the payment is ..."."""
    under = under_a_limit(ledger, plan, _JUST_UNDER)
    yield Feature("just_under_limit", "amount", "just under a reporting limit"), under
    from_outside, to_outside = ledger.sender == EXTERNAL, ledger.receiver == EXTERNAL
    yield Feature("from_outside", "route", "from outside"), from_outside
    yield Feature("to_outside", "route", "to outside"), to_outside
    if OWN_MOVE in ledger.payments.columns:
        moved = ledger.payments[OWN_MOVE].to_numpy()
        yield Feature("own_move", "route", "between the customer's own accounts"), moved
    else:
        to_itself = (ledger.sender == ledger.receiver) & ~from_outside
        yield Feature("self_payment", "route", "from an account to itself"), to_itself
    if ledger.knows_own_accounts:
        for way, side, external in (
            ("from", "sender", from_outside),
            ("to", "receiver", to_outside),
        ):
            elsewhere = ~ledger.payments[f"{side}_is_own"].to_numpy() & ~external
            yield Feature(f"{way}_other_bank", "route", f"{way} another bank"), elsewhere
    if len(plan.money.rates) > 1:
        converted = ledger.payments["currency"] != ledger.payments["currency_received"]
        yield Feature("converted", "route", "converted to another currency"), _ones(converted)
    for column, categories in plan.categories.items():
        yield from one_hot(declared(ledger.payments, column, numeric=False), categories)


def one_hot(values: pl.Series, categories: tuple[str, ...]) -> Iterator[tuple[Feature, np.ndarray]]:
    # An attribute may itself be called "currency", so the payment's own has another name.
    name = "paid in" if values.name == "currency" else values.name.removeprefix(ATTRIBUTE)
    words = "in" if values.name == "currency" else f"of {escaped(name)}"
    for category in categories:
        feature = Feature(f"{name}={category}", "attributes", f"{words} {escaped(category)}")
        yield feature, _ones(values == category)
    rare = Feature(f"{name} (other)", "attributes", f"{words} something rare or unseen")
    yield rare, _ones(~values.is_in(list(categories)))


def _ones(condition: pl.Series) -> np.ndarray:
    return condition.cast(pl.Float32).to_numpy()


def declared(rows: pl.DataFrame, column: str, numeric: bool) -> pl.Series:
    """An attribute of payments or of cases, which must be of the kind that it was fitted as."""
    name = column.removeprefix(ATTRIBUTE)
    if column not in rows.columns:
        raise UserError(
            f"The features were fitted with the attribute {name!r}, which these rows lack. "
            "Add the column and list it under `attributes`, or train again without it."
        )
    values = rows[column]
    if values.dtype.is_numeric() != numeric and values.null_count() < len(values):
        fitted, found = ("numbers", "text") if numeric else ("text", "numbers")
        raise UserError(
            f"The attribute {name!r} held {fitted} when the features were fitted, but holds "
            f"{found} here. Correct the column, or train again."
        )
    return values.cast(pl.Float64 if numeric else pl.String)


def escaped(text: str) -> str:
    """A user's text, made safe inside a phrase's template."""
    return text.replace("{", "{{").replace("}", "}}")
