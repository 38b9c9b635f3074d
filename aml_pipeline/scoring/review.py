"""What an investigator must judge in order to settle each alert."""

import polars as pl

from aml_pipeline.admission.start import start_run
from aml_pipeline.alerts.build import Alert
from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.model.archive import Archive
from aml_pipeline.scoring.history import Reader
from aml_pipeline.scoring.ledger_history import LedgerHistory, ledger_of
from aml_pipeline.settings.clock import FOREVER, microseconds, parse_moment
from aml_pipeline.settings.home import Home

# `first` and `last` are the times, both inclusive, of an account's review period.
_ROWS = pl.Schema(
    {"alert_id": pl.String(), "id": pl.String(), "first": pl.Int64(), "last": pl.Int64()}
)


def rows_to_review(home: Home, dataset: str, alerts: list[Alert], labelled: str) -> pl.DataFrame:
    """A row for each alert and each payment, account or node that its verdict must name."""
    archive = Archive(home, dataset)
    by_case = [
        _case_row(alert, case_id, archive.card(alert["model_version"]).cases)
        for alert in alerts
        for case_id in alert["case_ids"]
    ]
    rows = pl.DataFrame(by_case, _ROWS, orient="row")
    of_accounts = [a for a in alerts if archive.card(a["model_version"]).cases.unit == "account"]
    if labelled != "payment" or not of_accounts:
        return rows
    is_account = pl.col("alert_id").is_in([alert["alert_id"] for alert in of_accounts])
    run = start_run(home, dataset, labels=False)
    card, length = archive.card(archive.champion()), microseconds(run.settings.period)
    read = LedgerHistory(dataset, length, ledger_of(run, card), card).reader
    return pl.concat([_payments_of(rows.filter(is_account), read), rows.filter(~is_account)])


def _case_row(
    alert: Alert, case_id: str, recipe: CaseRecipe
) -> tuple[str, str, int | None, int | None]:
    if recipe.unit == "node" and case_id != alert["account"]:
        # The node has a case for each time, and the verdict is on this one.
        time = recipe.clock.read(parse_moment(case_id.rpartition("@")[2]), case_id)
        return alert["alert_id"], alert["account"], time, time
    length = recipe.review_period
    if not length:
        return alert["alert_id"], case_id, None, None
    account, _, written_start = case_id.rpartition("@")
    # A numeric time is written with fewer digits than it has.
    start = round(recipe.clock.read(parse_moment(written_start), case_id) / length) * length
    return alert["alert_id"], account, start, start + length - 1


def _payments_of(accounts: pl.DataFrame, read: Reader) -> pl.DataFrame:
    """An account is licit only if all of its payments are, and an alert holds only the latest."""
    found = []
    for (first, last), cases in accounts.group_by("first", "last", maintain_order=True):
        span = (-FOREVER, FOREVER) if first is None else (first, last)
        payments = read(*span)["payments"].select("id", "time", "sender", "receiver")
        sides = payments.unpivot(["sender", "receiver"], index=["id", "time"], value_name="account")
        own = cases.rename({"id": "account"}).with_row_index("place")
        own = own.join(sides.cast({"account": pl.String}), "account").sort("place", "time", "id")
        found.append(own.select(_ROWS.names()).unique(maintain_order=True))
    return pl.concat(found)
