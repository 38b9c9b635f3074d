"""The few labels and payments that show whatever validation could find in a whole ledger.

Admission has checked each row. What is left to check concerns accounts, label files and illicit
labels, so the excerpt grows with those and not with the ledger's history.
"""

import polars as pl

from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.clock import DAY
from aml_pipeline.validation.labels import BARE_ID
from aml_pipeline.validation.ledger import PLAUSIBLE_YEARS, inspected

_SIDES = ("sender", "receiver")


def telling_labels(labels: pl.DataFrame, rows: pl.DataFrame, listed: pl.Series) -> pl.DataFrame:
    """Of one stretch's column labels: the first, and all that a rule could object to."""
    ids = [labels["id"].head(1), labels.filter(label=1)["id"], listed]
    if rows["known_at"].count():
        is_early = pl.col("known_at") + DAY <= pl.col("time").max().over("id")
        ids.append(rows.filter(is_early)["id"])
    return labels.filter(pl.col("id").is_in(pl.concat(ids).implode()))


def telling_payments(ledger: LedgerVersion, labelled: pl.Series, listed: pl.Series) -> pl.DataFrame:
    """The first payment of each party, the labelled ones, and those with an unlikely date."""
    payments = inspected(ledger.payments())
    firsts = (payments.group_by(side).agg(pl.first("id")).select("id") for side in _SIDES)
    ids = pl.concat([labelled, listed, *(one.collect(engine="streaming")["id"] for one in firsts)])
    is_telling = pl.col("id").is_in(ids.implode()) | _is_far(ledger)
    found = payments.filter(is_telling).collect(engine="streaming")
    named = pl.concat([found[name] for name in ("id", *_SIDES)])
    strays = listed.filter(~listed.is_in(named.implode())).to_frame("id")
    if strays.is_empty():
        return found
    # A label that names no payment may be another spelling of one's id.
    is_twin = BARE_ID.is_in(strays.select(BARE_ID).to_series().implode())
    return pl.concat([found, payments.filter(is_twin, ~is_telling).collect(engine="streaming")])


def _is_far(ledger: LedgerVersion) -> pl.Expr:
    busiest = max(ledger.contents.rows_by_day().items(), key=lambda day: day[1], default=(0, 0))[0]
    return ledger.clock.dated & ((pl.col("time") - busiest).abs() > PLAUSIBLE_YEARS * 365 * DAY)
