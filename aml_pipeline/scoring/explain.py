"""Says from the records alone why an account was or was not alerted."""

from datetime import date

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import ScoresRecord
from aml_pipeline.scoring.alerts import read_alerts
from aml_pipeline.scoring.issued import read_scores
from aml_pipeline.settings.clock import FOREVER, Clock


def explain(archive: Archive, identity: str, as_of: float | date | None) -> str:
    """About the latest period up to `as_of` in which the account, case or alert appears."""
    recipe = archive.card(archive.champion()).cases
    clock = recipe.clock
    scores, alerts = archive.latest_scores(), archive.alerts.all()
    # The scores that decided a period's alerts, even if a later model has scored it again.
    scores |= {r.summary["period"]: archive.scores[r.summary["scores_record"]] for r in alerts}
    until = max(scores, default=0) if as_of is None else recipe.read_night(as_of, "--as-of")
    for period in sorted((period for period in scores if period <= until), reverse=True):
        # An account that spans the whole file is alerted only once.
        first = -FOREVER if recipe.spans_whole_file else period
        own = read_alerts([r for r in alerts if first <= r.summary["period"] <= period])
        if lines := _about(identity, scores[period], own, recipe.external_accounts):
            is_then = as_of is None or until < period + scores[period].summary["period_length"]
            quiet = f"{identity} had no scored case on {clock.write(until)}, so no alert. Before:"
            return "\n".join(lines if is_then else [quiet, *lines])
    return _about_loose_files(archive, identity, clock, None if as_of is None else until)


def _cases(identity: str, record: ScoresRecord) -> pl.DataFrame:
    names = pl.selectors.by_name("case_id", "account", "sender", "receiver", require_all=False)
    return read_scores(record).filter(pl.any_horizontal(names == identity)).sort("rank")


def _about(
    identity: str, record: ScoresRecord, alerts: list[dict], external: list[str]
) -> list[str]:
    own = [a for a in alerts if identity in (a["alert_id"], a["account"], *a["case_ids"])]
    cases = _cases(
        own[0]["account"] if own and identity == own[0]["alert_id"] else identity, record
    )
    if cases.is_empty() and not own:
        return []
    live = [a for a in {a["alert_id"]: a for a in alerts}.values() if a["status"] != "withdrawn"]
    alerted = next((alert for alert in live if alert in own), None)
    period = alerted["period"] if alerted else record.summary["period_name"]
    lines = [f"{identity} was {'' if alerted else 'not '}alerted in {period}."]
    if len(cases):
        lines.append(_standing(cases, record))
        lines += [] if alerted else [_why_not(cases, live, external)]
    for alert in own:
        lines.append(
            f"Alert {alert['alert_id']} on {alert['account']}, revision {alert['revision']}: "
            f"{alert['status']} at {alert['issued_at']} with score {alert['score']:.3g}."
        )
    if alerted:
        lines.append(f"What raised the score of {alerted['about']}:")
        lines += [f"  - {reason['text']}" for reason in alerted["reasons"]]
    return lines


def _standing(cases: pl.DataFrame, record: ScoresRecord) -> str:
    best, summary = cases.row(0, named=True), record.summary
    threshold = summary["threshold"]
    against = (
        "with no threshold" if threshold is None else f"against a threshold of {threshold:.3g}"
    )
    return (
        f"Its highest case of {len(cases):,}, {best['case_id']}, scored {best['score']:.3g} "
        f"{against} and ranked {best['rank']:,} of "
        f"{summary['cases']:,} (model version {summary['version']}, input "
        f"{summary['input_digest'][:12]}, scored at {summary['recorded_at']})."
    )


def _why_not(cases: pl.DataFrame, alerts: list[dict], external: list[str]) -> str:
    best = cases.row(0, named=True)
    if best.get("alerted_earlier"):
        return "An earlier night within this case's time has alerted it already."
    if best["threshold"] is not None and not best["flagged"]:
        return "That is below the threshold."
    if "sender" in best and {best["sender"], best["receiver"]} <= set(external):
        return "Both of its parties are external, so there is nobody to alert."
    if not best["alerted"]:
        return "Its score was high enough, but higher scores took up the period's budget."
    for alert in alerts:
        if best["case_id"] in alert["case_ids"]:
            return (
                f"It is part of alert {alert['alert_id']} on the other party, {alert['account']}."
            )
    return (
        "No alert was issued for it: its period is before scoring.start, or has yet to be issued."
    )


def _about_loose_files(archive: Archive, identity: str, clock: Clock, until: int | None) -> str:
    for record in reversed([r for r in archive.scores.all() if "files" in r.summary]):
        cases = _cases(identity, record)
        cases = cases if until is None else cases.filter(pl.col("period") <= until)
        if len(cases):
            heading = f"{identity} was not alerted: files given to `aml score` raise no alerts."
            return f"{heading}\n{_standing(cases, record)}"
    when = "" if until is None else f" up to {clock.write(until)}"
    raise UserError(
        f"No score was issued for {identity!r}{when}. Check its spelling, or run `aml score`."
    )
