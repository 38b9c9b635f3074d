"""What an investigator must judge in order to settle each alert or drawn case."""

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
_SUBJECT = {"id": pl.String(), "first": pl.Int64(), "last": pl.Int64()}


def rows_to_review(home: Home, dataset: str, alerts: list[Alert], labelled: str) -> pl.DataFrame:
    """A row for each alert and each payment, account or node that its verdict must name."""
    archive = Archive(home, dataset)
    kinds = {alert["alert_id"]: archive.card(alert["model_version"]).kind for alert in alerts}
    by_case = [
        (alert["alert_id"], *subject)
        for alert in alerts
        for case_id in alert["case_ids"]
        for subject in kinds[alert["alert_id"]].subjects(case_id)
    ]
    rows = pl.DataFrame(by_case, {"alert_id": pl.String(), **_SUBJECT}, orient="row")
    in_parts = [alert_id for alert_id, kind in kinds.items() if _is_judged_in_parts(kind, labelled)]
    if not in_parts:
        return rows
    has_parts = pl.col("alert_id").is_in(in_parts)
    run = start_run(home, dataset, labels=False)
    card, length = archive.card(archive.champion()), microseconds(run.settings.period)
    read = LedgerHistory(dataset, length, ledger_of(run, card), card).reader
    parts = _parts_of(rows.filter(has_parts), read, card.kind, labelled)
    return pl.concat([parts, rows.filter(~has_parts)])


def subjects_of(case_ids: pl.Series, kind: CaseKind, labelled: str, read: Reader) -> pl.DataFrame:
    """A row for each of these cases and each thing that its verdict must name, in their order."""
    by_case = [(case_id, *kind.subject(case_id)) for case_id in case_ids]
    rows = pl.DataFrame(by_case, {"case_id": pl.String(), **_SUBJECT}, orient="row")
    return _parts_of(rows, read, kind, labelled) if _is_judged_in_parts(kind, labelled) else rows


def _is_judged_in_parts(kind: CaseKind, labelled: str) -> bool:
    """Whether labels name a party's payments, or a customer's accounts, and not the party."""
    return kind.is_party and labelled != kind.recipe.unit


def _parts_of(parties: pl.DataFrame, read: Reader, kind: CaseKind, labelled: str) -> pl.DataFrame:
    """A party is licit only if all of its parts are, and an alert shows only the latest."""
    assert isinstance(kind, LedgerKind)
    found, placed = [], parties.rename({"id": "party"}).with_row_index("place")
    for (first, last), cases in placed.group_by("first", "last", maintain_order=True):
        span = (-FOREVER, FOREVER) if first is None else (first, last)
        payments = kind.ledger(read(*span)).own.payments
        sides = pl.concat(
            payments.filter(pl.col(f"{side}_code") != EXTERNAL).select(
                "time", party=side, id="id" if labelled == "payment" else f"{side}_account"
            )
            for side in SIDES
        )
        found.append(cases.join(sides.cast({"party": pl.String, "id": pl.String}), "party"))
    parts = pl.concat(found).sort("place", "time", "id")
    return parts.select(parties.columns).unique(maintain_order=True)
