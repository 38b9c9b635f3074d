"""`aml compare`."""

import json
from pathlib import Path

import click
import polars as pl

from aml_pipeline.admission.start import start_run
from aml_pipeline.commands.bucket_destinations import check_format, destination_at
from aml_pipeline.engine.activity import at_work
from aml_pipeline.engine.outputs import Output
from aml_pipeline.engine.usage import latest_outputs
from aml_pipeline.errors import UserError
from aml_pipeline.reports.rules_comparison import comparison_text
from aml_pipeline.reports.spreadsheets import write_table
from aml_pipeline.settings.home import Home
from aml_pipeline.training.rule_alerts import has_rules, rules_of
from aml_pipeline.training.rules_comparison import ASSET, StoredComparison, is_current


def compare_with_rules(
    config: Path | None, dataset: str, miss_rate: float | None, out: str | None, as_json: bool
) -> None:
    home = Home.locate(config)
    settings = home.settings(dataset)
    if not has_rules(settings.source):
        raise UserError(
            f"{dataset} has no `rules` to compare with. In {home.settings_file}, give a dataset "
            "of payments its rules' alerts, as in `rules: {path: rule_alerts.csv, id: account, "
            "active_from: from, active_to: to, scenario: scenario}`."
        )
    if out:
        check_format(out, ".parquet", ".csv")
        destination_at(home, out).check()
    with at_work(home):
        stored = StoredComparison.load(_latest_comparison(home, dataset))
    if stored.obstacle:
        raise UserError(stored.obstacle)
    miss_rate = rules_of(settings.source).miss_rate if miss_rate is None else miss_rate
    answer = {"dataset": dataset} | stored.answer(miss_rate)
    if out:
        _write_cases(stored.against_rules(miss_rate).listed, home, out)
    click.echo(json.dumps(answer) if as_json else comparison_text(answer))


def _latest_comparison(home: Home, dataset: str) -> Output:
    """Later payments leave it true of its test window, but other rules or verdicts do not."""
    outputs = latest_outputs(home, dataset, ASSET)
    if not outputs:
        raise UserError(f"{dataset} has not been run with its rules. Run `aml run {dataset}`.")
    if not is_current(outputs[ASSET], start_run(home, dataset, admit=False)):
        raise UserError(
            f"The rules or the labels of {dataset} have changed since it was last run. Run "
            f"`aml run {dataset}`. A change to the rules alone trains nothing again."
        )
    return outputs[ASSET]


def _write_cases(cases: pl.DataFrame, home: Home, out: str) -> None:
    scenarios = pl.col("scenarios").list.join(" | ")
    table = cases.select("case_id", "finding", scenarios, "outcome", "score", "rank", "alerted")
    destination = destination_at(home, out)
    with destination.writing() as draft:
        write_table(table, draft)
    click.echo(f"{len(table):,} cases: {destination}", err=True)
