"""The few labels and payments that show whatever validation could find in a whole ledger.

Admission has checked each row. What is left to check concerns accounts, label files and illicit
labels, so the excerpt grows with those and not with the ledger's history.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.aliases import with_account_ids
from aml_pipeline.sources.matching import compacted
from aml_pipeline.validation.labels import BARE_ID
from aml_pipeline.validation.ledger import PLAUSIBLE_YEARS, inspected


def telling_labels(labels: pl.DataFrame, rows: pl.DataFrame, listed: pl.Series) -> pl.DataFrame:
    """Of one stretch's column labels: the first, and all that a rule could object to."""
    ids = [labels["id"].head(1), labels.filter(label=1)["id"], listed]
    if rows["known_at"].count():
        is_early = pl.col("known_at") + DAY <= pl.col("time").max().over("id")
        ids.append(rows.filter(is_early)["id"])
    return labels.filter(pl.col("id").is_in(pl.concat(ids).implode()))


def telling_payments(
    ledger: LedgerVersion, labelled: pl.Series, listed: pl.Series, names_payments: bool
) -> pl.DataFrame:
    """The first payment of each party, the labelled ones, and those with an unlikely date.

    `listed` has the label files' ids, which name accounts unless `names_payments`.
    """
    is_telling = pl.col("id").is_in(pl.concat([labelled, listed]).implode()) | _is_far(ledger)
    senders, receivers = _Seen(), _Seen()
    found = _choose(
        ledger,
        lambda rows: (
            is_telling | senders.is_new(rows["sender"]) | receivers.is_new(rows["receiver"])
        ),
    )
    strays = listed.filter(~listed.is_in(found["id"].implode())).to_frame("id")
    if strays.is_empty() or not names_payments:
        return found
    # A label that names no payment may be another spelling of one's id.
    is_twin = BARE_ID.is_in(strays.select(BARE_ID).to_series().implode())
    twins = _choose(ledger, lambda rows: is_twin)
    return pl.concat([found, twins.join(found, on="id", how="anti")])


def _choose(ledger: LedgerVersion, where: Callable[[pl.DataFrame], pl.Expr]) -> pl.DataFrame:
    """Polars' own streaming would keep every page of which a row is chosen."""
    chosen = [inspected(ledger.payment_rows([])).collect()]
    for page in ledger.contents.pages:
        rows = inspected(ledger.payment_rows([page])).collect()
        chosen.append(compacted(rows.filter(where(rows))))
    return with_account_ids(pl.concat(chosen).lazy(), ledger.own_accounts()).collect()


class _Seen:
    """Remembers accounts by their hashes, in order."""

    def __init__(self) -> None:
        self._hashes = np.zeros(0, np.uint64)

    def is_new(self, accounts: pl.Series) -> pl.Series:
        """True at the first row of each account that no earlier call had."""
        hashes, rows = np.unique(accounts.hash().to_numpy(), return_index=True)
        starts, stops = (np.searchsorted(self._hashes, hashes, side) for side in ("left", "right"))
        is_unknown = starts == stops
        self._hashes = np.insert(self._hashes, starts[is_unknown], hashes[is_unknown])
        return pl.repeat(False, len(accounts), eager=True).scatter(rows[is_unknown], True)


def middle_day(ledger: LedgerVersion) -> int:
    """The day of the ledger's middle payment."""
    days, rows = zip(*sorted(ledger.contents.rows_by_day().items()) or [(0, 0)], strict=True)
    return int(days[np.searchsorted(np.cumsum(rows), sum(rows) / 2)])


def _is_far(ledger: LedgerVersion) -> pl.Expr:
    distance = (pl.col("time") - middle_day(ledger)).abs()
    return ledger.clock.dated & (distance > PLAUSIBLE_YEARS * 365 * DAY)
