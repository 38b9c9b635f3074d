"""Estimates a sum over all illicit cases, where only selected and audited cases have labels.

A label counts for its own case. The cases without one are put in cells, by what they would add to
the sum and by their chance of an audit's answer, and only a cell's own answers speak for it. A
cell without an answer may be wholly licit or wholly illicit.

The bounds come from a Bayesian bootstrap of accounts, in which each cell gets one more account
that speaks against the bound. For cases of separate accounts, that gives Clopper and Pearson's
bounds for a cell's illicit share, and McNemar's exact test where every label is known.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

_DRAWS_IN_TAIL, _MOST_DRAWS = 50, 50_000


@dataclass(frozen=True)
class Total:
    estimate: float  # it counts nothing for the cases that no answer speaks for
    low: float
    high: float
    unspoken: int  # how many such cases could change the sum


def illicit_total(cases: pl.DataFrame, worth: pl.Expr, risk: float) -> Total:
    """The sum of `worth` over the illicit cases. Each bound is wrong with a chance of `risk`.

    `cases` has these columns:

        label     1, 0, or null where nobody has reviewed the case
        answered  whether that label is an audit's answer
        chance    of such an answer, which is 0 where no audit has covered the case
        raised    whether the rules or our alerts raised it, which makes it unlike other cases
        owner     the number of its account
    """
    cases = cases.with_columns(worth=worth.cast(pl.Float64)).filter(pl.col("worth") != 0)
    cases = cases.with_columns(found=pl.col("label").fill_null(0).cast(pl.Float64))
    cells, known = _cells(cases), cases.filter(found=1)
    answers = [cell.filter("answered") for cell in cells]
    terms = [known.select("owner", value="worth")]
    for answered in answers:
        terms.append(answered.select("owner", value=pl.col("weight") * pl.col("found")))
        terms.append(answered.select("owner", value="weight"))
    rng = np.random.default_rng(0)  # the same labels always give the same bounds
    draws = min(int(_DRAWS_IN_TAIL / risk), _MOST_DRAWS)
    sums = _bootstrap_sums(terms, draws, rng)

    doubt = _finds_of_an_account(known) * rng.exponential(size=draws)
    lows, highs = sums[0] - doubt, sums[0] + doubt
    estimate, unspoken = float(known["worth"].sum()), 0
    for cell, answered, found, asked in zip(cells, answers, sums[1::2], sums[2::2], strict=True):
        unlabelled = cell["label"].null_count()
        at_stake = unlabelled * cell["worth"][0]
        doubt = _finds_of_an_account(answered) * rng.exponential(size=draws)
        ends = at_stake * np.array([found, found + doubt]) / (asked + doubt)
        lows, highs = lows + ends.min(axis=0), highs + ends.max(axis=0)
        if answered.is_empty():
            unspoken += unlabelled
        else:
            estimate += at_stake * np.average(answered["found"], weights=answered["weight"])
    low, high = np.quantile(lows, risk), np.quantile(highs, 1 - risk)
    return Total(float(estimate), float(low), float(high), unspoken)


def _cells(cases: pl.DataFrame) -> list[pl.DataFrame]:
    """The cells that have unlabelled cases. In each, no chance is twice another."""
    keys = "worth", "raised", "level"
    weight = pl.when("answered").then(1 / pl.col("chance"))
    return (
        cases.filter(pl.col("label").is_null() | pl.col("answered"))
        .with_columns(level=pl.col("chance").log(2).floor())
        .filter(pl.col("label").is_null().any().over(keys))
        .with_columns(weight=(weight / weight.mean()).over(keys))
        .sort(keys)
        .partition_by(keys)
    )


def _finds_of_an_account(cases: pl.DataFrame) -> float:
    """How many finds the account of an average find has. An unseen account may have as many."""
    counts = np.unique(cases.filter(found=1)["owner"], return_counts=True)[1]
    return float(np.average(counts, weights=counts)) if len(counts) else 1.0


def _bootstrap_sums(terms: list[pl.DataFrame], draws: int, rng: np.random.Generator) -> np.ndarray:
    """[terms, draws]: each term's sum of `value`, with the same random weight for each `owner`."""
    rows = pl.concat(term.with_columns(term=pl.lit(number)) for number, term in enumerate(terms))
    owners, owner = np.unique(rows["owner"], return_inverse=True)
    by_owner = sparse.coo_array((rows["value"], (owner, rows["term"])), (len(owners), len(terms)))
    # Accounts that add the same are drawn at once, since a sum of exponentials is a gamma.
    values, accounts = np.unique(by_owner.toarray(), axis=0, return_counts=True)
    return values.T @ rng.gamma(accounts[:, None], size=(len(accounts), draws))
