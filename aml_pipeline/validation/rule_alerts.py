"""Checks the alerts of the bank's rules against the ledger's parties and cases."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from aml_pipeline.engine.checks import Check
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.validation.expectations import judge
from aml_pipeline.validation.findings import Finding, faulty, quoted
from aml_pipeline.validation.labels import BARE_ID
from aml_pipeline.validation.ledger import allowed_bad_rows
from aml_pipeline.validation.rows import unreadable
from aml_pipeline.validation.rules import RULE_ALERT_RULES


def validate_rule_alerts(
    alerts: pl.DataFrame,
    rejected: pl.DataFrame,
    known: pl.LazyFrame,
    source: PaymentsSource,
    docs: Path,
) -> list[Check]:
    """`alerts` says whether each `has_case`, and `known` has every `id` that one may name."""
    allowed = allowed_bad_rows(source.max_bad_rows, len(alerts) + len(rejected))
    unread = Finding.of_rows(
        unreadable(rejected),
        counted="Unreadable rule alerts",
        fix="Correct these rows, or raise max_bad_rows to leave them out and go on.",
    )
    findings = {
        "readable_rule_alerts": replace(unread, allowed=allowed),
        "rule_alerts_name_known_ids": replace(_unknown_ids(alerts, known, source), allowed=allowed),
        "rule_alerts_meet_cases": _without_cases(alerts, known, source.ruled),
    }
    return judge("Rule alerts", RULE_ALERT_RULES, findings, docs)


def _unknown_ids(alerts: pl.DataFrame, known: pl.LazyFrame, source: PaymentsSource) -> Finding:
    """Without a table of parties, an id beyond the ledger is ordinary unless misspelt."""
    of, strays = source.ruled, alerts.filter(has_case=False)
    known = known if len(strays) else known.clear()
    found = known.filter(pl.col("id").is_in(strays["id"].implode())).collect()
    strays = strays.join(found, "id", "anti").with_columns(BARE_ID)
    twins = known.select(BARE_ID, twin="id").join(strays.lazy().select("bare"), "bare", "semi")
    strays = strays.join(twins.unique("bare").collect(), "bare", "left")
    table = {"customer": "owners", "account": source.accounts and "accounts"}.get(of)
    if not table:
        strays = strays.drop_nulls("twin")
    reason = (
        pl.when(pl.col("twin").is_null())
        .then(pl.format(f"`{table}` has no {of} {{}}", quoted("id")))
        .otherwise(pl.format("{} is spelt {} elsewhere", quoted("id"), quoted("twin")))
    )
    return Finding.of_rows(
        faulty(strays, reason),
        counted=f"Rule alerts on an unknown {of}",
        fix=f"Write each id as the other files do; ids are text, so 007 is not 7. If the ids are "
        f"not those of {of}s, set `rules.of`. To leave these rows out, raise max_bad_rows.",
    )


def _without_cases(alerts: pl.DataFrame, known: pl.LazyFrame, of: str) -> Finding:
    """Some alerts are ordinarily older than the ledger. It is a fault if all of them miss it."""
    reason = pl.format("the ledger has no case of {} at that time", quoted("id"))
    finding = Finding.of_rows(
        faulty(alerts.filter(has_case=False), reason),
        counted="Rule alerts that meet no case, and go unused",
        fix="",
    )
    if alerts["has_case"].any():
        return replace(finding, allowed=finding.count)
    if alerts.is_empty():
        return Finding(1, "Empty tables", "`rules.path` holds no alert that can be read.")
    example = known.head(1).select(quoted("id")).collect().item()
    fix = (
        f"Not one alert meets a case. Check its dates, and that rules.id names the column of {of} "
        f"ids, which look like {example}. If it names something else, set `rules.of`."
    )
    return replace(finding, fix=fix)
