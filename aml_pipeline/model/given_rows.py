"""What admission would hold among rows that are given to a model by hand."""

import polars as pl

from aml_pipeline.ledger.index import Index
from aml_pipeline.ledger.plausibility import hold_respelt, hold_unusable, respelt_accounts
from aml_pipeline.ledger.rows import RULE, with_state
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.model.card import Card


def implausible_rows(given: pl.DataFrame, card: Card, ledger: LedgerVersion | None) -> pl.DataFrame:
    """Each with its `reason`. The model would take such a row for something that it is not."""
    rows = hold_unusable(with_state(given.lazy(), True).collect(), [], card.rated_currencies)
    if ledger and card.source.get("account_case") != "keep":
        accounts = pl.concat([given["sender"], given["receiver"]]).unique()
        index = Index(ledger.folder, ledger.contents.account_index)
        respelt = respelt_accounts(accounts, index, bool(ledger.contents.parties))
        rows = hold_respelt(rows, respelt)
    return rows.drop_nulls(RULE)
