"""What an investigator must judge in order to settle each alert."""

import polars as pl

from aml_pipeline.admission.start import start_run
from aml_pipeline.alerts.build import Alert
from aml_pipeline.cases.ledger import EXTERNAL, SIDES
from aml_pipeline.kinds.base import CaseKind
from aml_pipeline.kinds.ledgers import LedgerKind
from aml_pipeline.model.archive import Archive
from aml_pipeline.scoring.history import Reader
from aml_pipeline.scoring.ledger_history import LedgerHistory, ledger_of
from aml_pipeline.settings.clock import FOREVER, microseconds
from aml_pipeline.settings.home import Home

# `first` and `last` are the times, both inclusive, of an account's review period.
_ROWS = pl.Schema(
    {"alert_id": pl.String(), "id": pl.String(), "first": pl.Int64(), "last": pl.Int64()}
)


def rows_to_review(home: Home, dataset: str, alerts: list[Alert], labelled: str) -> pl.DataFrame:
    """A row for each alert and each payment, account or node that its verdict must name."""
    archive = Archive(home, dataset)
    by_case = [
        (alert["alert_id"], *archive.card(alert["model_version"]).kind.subject(case_id))
        for alert in alerts
        for case_id in alert["case_ids"]
    ]
    rows = pl.DataFrame(by_case, _ROWS, orient="row")
    of_accounts = [a for a in alerts if archive.card(a["model_version"]).kind.is_party]
    if labelled != "payment" or not of_accounts:
        return rows
    is_account = pl.col("alert_id").is_in([alert["alert_id"] for alert in of_accounts])
    run = start_run(home, dataset, labels=False)
    card, length = archive.card(archive.champion()), microseconds(run.settings.period)
    read = LedgerHistory(dataset, length, ledger_of(run, card), card).reader
    return pl.concat(
        [_payments_of(rows.filter(is_account), read, card.kind), rows.filter(~is_account)]
    )


def _payments_of(parties: pl.DataFrame, read: Reader, kind: CaseKind) -> pl.DataFrame:
    """A party is licit only if all of its payments are, and an alert holds only the latest."""
    assert isinstance(kind, LedgerKind)
    found = []
    for (first, last), cases in parties.group_by("first", "last", maintain_order=True):
        span = (-FOREVER, FOREVER) if first is None else (first, last)
        payments = kind.ledger(read(*span)).own.payments
        sides = pl.concat(
            payments.filter(pl.col(f"{side}_code") != EXTERNAL).select("id", "time", account=side)
            for side in SIDES
        )
        own = cases.rename({"id": "account"}).with_row_index("place")
        own = own.join(sides.cast({"account": pl.String}), "account").sort("place", "time", "id")
        found.append(own.select(_ROWS.names()).unique(maintain_order=True))
    return pl.concat(found)
