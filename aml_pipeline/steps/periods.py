"""Which periods a model can score, what goes into each, and which are still to be issued."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from aml_pipeline.compute.devices import resolve_device
from aml_pipeline.detectors.base import Runtime
from aml_pipeline.errors import UserError
from aml_pipeline.monitoring.alerts import rank_cases
from aml_pipeline.monitoring.card import FOREVER, Card
from aml_pipeline.monitoring.package import Scored
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.sources.tables import Tables
from aml_pipeline.steps.history import History, history_for
from aml_pipeline.steps.progress import Reporter
from aml_pipeline.steps.run import Run
from aml_pipeline.store.fingerprints import value_digest
from aml_pipeline.store.outputs import Summary


@dataclass(frozen=True)
class Calendar:
    """The dataset's periods as one model sees them. A period is named by its start."""

    run: Run
    version: int

    @classmethod
    def of(cls, run: Run, version: int) -> "Calendar":
        return run.remember(("calendar", version), lambda: cls(run, version))

    @property
    def card(self) -> Card:
        return self.run.archive.card(self.version)

    @property
    def history(self) -> History:
        return history_for(self.run, self.card)

    @property
    def length(self) -> int:
        return microseconds(self.run.settings.period)

    @cached_property
    def starts(self) -> dict[str, int]:
        """By partition name, from the first period with rows to the last, empty ones too."""
        known = self.history.periods
        every = range(min(known), max(known) + 1, self.length)
        return {self.card.cases.clock.write(start): start for start in every}

    @cached_property
    def ready(self) -> set[int]:
        """The periods that hold cases, and whose hindsight has arrived."""
        known, review = self.history.periods, self.card.cases.review_period
        if self.card.cases.unit == "account" and not review:
            return {max(known)}
        ends = {(start // review + 1) * review - 1 for start in known} if review else known
        starts = {end // self.length * self.length for end in ends}
        return {start for start in starts if start + self.card.hindsight <= max(known)}

    def inputs(self, period: int) -> Summary:
        first, last = period - self.card.look_back, period + self.length - 1 + self.card.hindsight
        seen = {
            s: found for s, found in self.history.periods.items() if first - self.length < s <= last
        }
        return {
            "input_digest": value_digest(list(seen.items())),
            "history_from": min(seen, default=period),
        }

    def is_corrected(self, issued: Summary) -> bool:
        """Old files that have been cleared away correct nothing."""
        period, still_whole = issued["period"], min(self.history.periods) <= issued["history_from"]
        comparable = still_whole and issued["period_length"] == self.length and period in self.ready
        return comparable and self.inputs(period)["input_digest"] != issued["input_digest"]

    def score(self, periods: list[int]) -> tuple[Scored, dict[int, pl.DataFrame]]:
        """In one pass over their look-back. Also gives each period's ranked cases."""
        first, last = min(periods), max(periods) + self.length - 1

        def compute() -> tuple[Scored, dict[int, pl.DataFrame]]:
            tables = self.history.tables(first - self.card.look_back, last + self.card.hindsight)
            scored, ranked = self.score_tables(tables, first, last)
            return scored, {part["period"][0]: part for part in ranked.partition_by("period")}

        return self.run.remember((self, first, last), compute)

    def score_tables(self, tables: Tables, first: int, last: int) -> tuple[Scored, pl.DataFrame]:
        run, package = self.run, self.run.archive.package(self.version)
        device = resolve_device(run.settings.compute.device) if self.card.hops else "cpu"
        scored = package.score(tables, first, last, Runtime(device, Reporter("scoring", run.log)))
        return scored, rank_cases(
            scored, self.card.threshold, self.length, run.settings.alerts.budget
        )


def named_periods(run: Run, names: list[str]) -> list[int]:
    starts = Calendar.of(run, run.archive.champion()).starts
    if strangers := [name for name in names if name not in starts]:
        raise UserError(f"{run.dataset} has no period {strangers[0]}. Materialise arrivals first.")
    return sorted(starts[name] for name in names)


def pending_periods(run: Run) -> dict[int, int]:
    """The periods to issue, each with the version that must score it.

    A corrected period keeps the model that issued it, so that only the data moves its alerts.
    """
    champion, pending = Calendar.of(run, run.archive.champion()), {}
    issued = {period: record.summary for period, record in run.archive.latest_alerts().items()}
    start = _first_to_score(run, champion, list(issued.values()))
    for period in champion.ready - issued.keys():
        if period + champion.length > start:
            pending[period] = champion.version
    for version in {summary["version"] for summary in issued.values()}:
        own = [summary for summary in issued.values() if summary["version"] == version]
        try:
            pending |= {
                s["period"]: version for s in own if Calendar.of(run, version).is_corrected(s)
            }
        except UserError as error:
            run.log(f"The periods that version {version} issued stay as they are: {error}")
    return dict(sorted(pending.items()))


def _first_to_score(run: Run, champion: Calendar, issued: list[Summary]) -> int:
    """By default nothing that the first champion was fitted on raises alerts."""
    setting = run.settings.scoring.start
    if setting is not None:
        start = champion.card.cases.clock.read(setting, "scoring.start")
    else:
        until = run.archive.card(run.archive.standing().ever_promoted[0]).fitted_until
        start = -FOREVER if until is None else until
    # After `period` has changed, the time that is already covered must not raise alerts again.
    others = (s for s in issued if s["period_length"] != champion.length)
    return max([start, *(s["period"] + s["period_length"] + champion.length - 1 for s in others)])
