"""The alerts of the rules that a bank runs today."""

from pathlib import Path

import polars as pl

from aml_pipeline.settings.sources import LedgerSource, PaymentsSource
from aml_pipeline.sources.files import DataFile, find_paths, find_tables
from aml_pipeline.sources.label_file import read_activity, read_named_ids
from aml_pipeline.sources.raw_table import read_table
from aml_pipeline.sources.values.text import holds_value, read_text
from aml_pipeline.sources.values.times import TimeReader

NO_SCENARIO = "(unnamed)"


def find_rule_paths(source: PaymentsSource) -> list[Path]:
    return find_paths(source.rules.path) if source.rules else []


def read_rule_alerts(source: LedgerSource, times: TimeReader) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The alerts, as id, active_from, active_to, scenario, file and line, and the rejected rows."""
    assert source.rules
    read = [_read_file(file, source, times) for file in find_tables(source.rules.path)]
    alerts, rejected = zip(*read, strict=True)
    # Spellings that differ only in case are one scenario, under the most usual of them.
    scenario = pl.col("scenario")
    usual = scenario.mode().max().over(scenario.str.to_lowercase())
    return pl.concat(alerts).with_columns(usual), pl.concat(rejected)


def _read_file(
    file: DataFile, source: LedgerSource, times: TimeReader
) -> tuple[pl.DataFrame, pl.DataFrame]:
    rules = source.rules
    assert rules
    dates = [name for name in (rules.active_from, rules.active_to) if name]
    table = read_table(file, rules.spelling(source), [*rules.id, *dates, rules.scenario])
    ids = read_named_ids(table, rules.id, source, source.ruled)
    # An alert with one date is about that day. Open-ended, it would cover every later case.
    first, last = rules.active_from or rules.active_to, rules.active_to or rules.active_from
    start, end = read_activity(table, first, last, times)
    if start.has_nulls() or end.has_nulls():
        start = start.fill_null(read_activity(table, last, None, times)[0])
        end = end.fill_null(read_activity(table, None, first, times)[1])
    if source.rules_need_dates:
        table.reject("time", dates[0], start.is_null(), "the alert has no date; fill it in")
    written = read_text(table, rules.scenario)
    scenario = pl.when(holds_value(written)).then(written).otherwise(pl.lit(NO_SCENARIO))
    columns: dict[str, pl.Series | pl.Expr]
    columns = {"id": ids, "active_from": start, "active_to": end, "scenario": scenario}
    return table.assemble(columns), table.rejected()
