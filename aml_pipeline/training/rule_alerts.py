"""Reads the alerts of the bank's rules, and finds their cases. No model depends on them."""

from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.cases.naming import CaseFinder
from aml_pipeline.engine.checked import DOCS, CheckedStep
from aml_pipeline.engine.outputs import Summary
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.pinned import pinned_ledger
from aml_pipeline.settings.parties import RulesFile
from aml_pipeline.settings.sources import PaymentsSource, Source
from aml_pipeline.sources.aliases import account_ids
from aml_pipeline.sources.formats import mapped_source
from aml_pipeline.sources.known_digests import KnownDigests
from aml_pipeline.sources.parties import known_customers
from aml_pipeline.sources.rule_alerts import find_rule_paths, read_rule_alerts
from aml_pipeline.sources.side_labels import name_payments
from aml_pipeline.sources.values.times import TimeReader
from aml_pipeline.training.cases import TABLE, CaseTable
from aml_pipeline.training.tables import ValidatedTables

FIRED = "fired.parquet"


def has_rules(source: Source) -> bool:
    return isinstance(source, PaymentsSource) and source.rules is not None


def rules_of(source: Source) -> RulesFile:
    assert isinstance(source, PaymentsSource)
    assert source.rules
    return source.rules


def case_finder(run: Run) -> CaseFinder:
    step = CaseTable(run)
    owners = pinned_ledger(run).parties(attributes=()).get("owners") if run.ledger else None
    unit = step.recipe().unit
    return CaseFinder(unit, step.table(), lambda: pinned_ledger(run).payments(), owners)


class RuleAlerts(CheckedStep):
    asset = "rule_alerts"

    @property
    def _source(self) -> PaymentsSource:
        source = self.run.settings.source
        assert isinstance(source, PaymentsSource)
        return source

    def inputs(self) -> dict[str, Any]:
        return {
            "files": list(self.run.sources.items()),
            "source": self._source.model_dump(),
            "tables": ValidatedTables(self.run).digest(),
            "cases": CaseTable(self.run).output().digest(TABLE),
        }

    def build(self, folder: Path) -> Summary:
        from aml_pipeline.validation.rule_alerts import validate_rule_alerts

        alerts, rejected = self._read()
        alerts = alerts.with_row_index("alert")
        found = case_finder(self.run).find(alerts, self._source.ruled)
        fired = found.select("row", "scenario").unique().sort("row", "scenario")
        fired.write_parquet(folder / FIRED)
        alerts = alerts.with_columns(has_case=pl.col("alert").is_in(found["alert"].implode()))
        checks = validate_rule_alerts(
            alerts, rejected, self._known_ids(), self._source, folder / DOCS
        )
        self.write_checks(folder, checks)
        return {
            "rule_alerts": len(alerts) + len(rejected),
            "unused_rule_alerts": len(rejected) + len(alerts.filter(has_case=False)),
            "cases_alerted_by_rules": fired["row"].n_unique(),
            "scenarios": fired["scenario"].n_unique(),
        }

    def fired(self) -> pl.DataFrame:
        """A case's `row` and a `scenario`, once for each scenario that fired on that case."""
        return pl.read_parquet(self.output().path(FIRED), glob=False)

    def _read(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        run, ledger = self.run, pinned_ledger(self.run)
        contents = ledger.contents
        source = mapped_source(self._source).with_default_unit(contents.reading["time_unit"])
        times = TimeReader(source.time_unit, contents.conventions.dated)
        alerts, rejected = read_rule_alerts(source, times)
        now = KnownDigests(run.home, run.dataset).of(find_rule_paths(source))
        if not now.items() <= run.sources.items():
            raise UserError("The rules' files changed during the run. Start it again.")
        if source.ruled == "account":
            alerts = alerts.with_columns(account_ids(alerts["id"], ledger.own_accounts()))
        elif source.ruled == "payment" and contents.has_bookings:
            alerts = name_payments(alerts, ledger.standing(), ledger.pairs().collect())
        return alerts, rejected

    def _known_ids(self) -> pl.LazyFrame:
        of, parties = self._source.ruled, pinned_ledger(self.run).parties(attributes=())
        payments = pinned_ledger(self.run).payments()
        if of == "payment":
            return payments.select("id")
        if of == "customer":
            return known_customers(parties).to_frame("id").lazy()
        if "accounts" in parties:
            return parties["accounts"].lazy().select("id")
        return pl.concat(payments.select(id=side).unique() for side in ("sender", "receiver"))
