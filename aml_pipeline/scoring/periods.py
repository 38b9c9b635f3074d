"""Which periods a model can score, and what goes into each."""

from dataclasses import dataclass
from functools import cached_property

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.card import Card
from aml_pipeline.model.summaries import AlertsSummary, PeriodInputs, ScoresSummary
from aml_pipeline.monitoring.drift import DriftJudge
from aml_pipeline.scoring.history import GraphHistory, History
from aml_pipeline.scoring.issued import issued_rule
from aml_pipeline.scoring.ledger_history import LedgerHistory, ledger_of
from aml_pipeline.scoring.trailing import Trailing
from aml_pipeline.settings.clock import FOREVER, microseconds
from aml_pipeline.settings.review_periods import CalendarPeriods
from aml_pipeline.settings.sources import PaymentsSource, Source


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
        return Archive.of(self.run).card(self.version)

    @property
    def source(self) -> Source:
        """A former champion keeps its zone, so that the periods that it issued do not move."""
        run, zone = self.run, self.card.time_zone
        is_moved = self.card.cases.clock.dated and run.settings.source.time_zone != zone
        if is_moved and self.version == Archive.of(run).champion():
            raise UserError(
                f"time_zone is {run.settings.source.time_zone}, but the champion of {run.dataset} "
                f"was trained with {zone}. Set it back, or train and promote a model with it."
            )
        return self.card.reading(run.settings.source)

    @cached_property
    def history(self) -> History:
        run, source = self.run, self.source
        if isinstance(source, PaymentsSource):
            return LedgerHistory(run.dataset, self.length, ledger_of(run, self.card), self.card)
        return run.remember(GraphHistory, lambda: GraphHistory(self.length, source, self.card))

    def rule_of(self, period: int | None) -> AlertRule:
        """A period that this model issued keeps its rule, so only the data moves its alerts."""
        todays = AlertRule.of(self.run.settings.alerts, self.card.threshold)
        if period is not None and self.trailing:
            todays = self.trailing.rule(todays, period)
        if period not in self._issued:
            return todays
        return issued_rule(Archive.of(self.run).scores[self._issued[period]], todays)

    @cached_property
    def _issued(self) -> dict[int | None, int]:
        """For each period whose alerts this model issued, the record of their scores."""
        alerts = (record.summary for record in Archive.of(self.run).latest_alerts().values())
        return {a["period"]: a["scores_record"] for a in alerts if a["version"] == self.version}

    @cached_property
    def drift_judge(self) -> DriftJudge:
        return DriftJudge(self.card)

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
        known, reviews = self.history.periods, self.card.cases.periods
        if self.card.cases.spans_whole_file:
            return {max(known)}
        ends = {reviews.span(start)[1] for start in known} if reviews else known
        starts = {end // self.length * self.length for end in ends}
        if self.trailing:
            # Turning the setting on must not raise alerts for nights that are long past.
            issued = Archive.of(self.run).latest_alerts()
            latest = max(issued, default=-FOREVER)
            starts |= {start for start in known if start > latest or start in issued}
        return {start for start in starts if start + self.card.hindsight <= max(known)}

    @cached_property
    def trailing(self) -> Trailing | None:
        """None unless parties are also scored between the ends of their review periods."""
        reviews = self.card.cases.periods
        if not (self.run.settings.scoring.trailing and reviews):
            return None
        return Trailing(reviews, self.length)

    def last_case_time(self, period: int) -> int:
        """A month or a week of another zone than UTC ends in the middle of a night."""
        if self.trailing:
            return self.trailing.span(period)[1]
        end, reviews = period + self.length - 1, self.card.cases.periods
        if not isinstance(reviews, CalendarPeriods):
            return end
        review_end = reviews.span(end + 1)[0] - 1
        return review_end if review_end >= period else end

    def _seen(self, period: int) -> list[list]:
        first, last = period - self.card.look_back, period + self.length - 1 + self.card.hindsight
        found = self.history.periods.items()
        return [[start, *rows] for start, rows in found if first - self.length < start <= last]

    def inputs(self, period: int) -> PeriodInputs:
        """What goes into a period's scores, in brief."""
        seen = self._seen(period)
        return {
            "input_digest": value_digest(seen),
            "oldest_input": seen[0][:2] if seen else [period, 0],
            "own_input": self.history.periods.get(period, (0, ""))[1],
            "ledger": self.history.version,
        }

    def is_corrected(self, issued: ScoresSummary | AlertsSummary) -> bool:
        period, now = issued["period"], self.inputs(issued["period"])
        oldest, rows_then = issued["oldest_input"]
        if self.history.periods.get(oldest, (0, ""))[0] < rows_then / 2:
            # Old files were cleared away, which corrects nothing. Its own rows can still change.
            is_there = self.history.periods.get(period, (0, ""))[0] > issued["cases"] / 2
            return is_there and period in self.ready and now["own_input"] != issued["own_input"]
        is_emptied = not self.card.kind.is_party and period < max(self.ready, default=period)
        return (period in self.ready or is_emptied) and now["input_digest"] != issued[
            "input_digest"
        ]


@dataclass(frozen=True)
class PeriodStep:
    """A step of the scoring job, for the partitions with these names."""

    run: Run
    names: list[str]
    only_pending: bool

    @cached_property
    def periods(self) -> list[int]:
        run = self.run
        starts = Calendar.of(run, Archive.of(run).champion()).starts
        # The range of a night may span partitions whose payments have left the ledger.
        strangers = [name for name in self.names if name not in starts]
        if strangers and not self.only_pending:
            raise UserError(
                f"{run.dataset} has no period {strangers[0]}. Materialise arrivals first."
            )
        return sorted(starts[name] for name in self.names if name in starts)
