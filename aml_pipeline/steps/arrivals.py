"""Reads the files that are new, and finds the periods that they leave to be scored."""

from dataclasses import dataclass

from aml_pipeline.steps.pending import pending_periods
from aml_pipeline.steps.periods import Calendar
from aml_pipeline.steps.run import Run
from aml_pipeline.steps.step import Outcome
from aml_pipeline.validation.rules import Verdict


@dataclass(frozen=True)
class Arrivals:
    run: Run

    def materialise(self) -> Outcome:
        calendar = Calendar.of(self.run, self.run.archive.champion())
        starts, pending = calendar.starts, pending_periods(self.run)
        # Blocked periods are asked for too, so that the run fails until their model is repaired.
        asked = pending.versions.keys() | pending.blocked.keys()
        strays = [
            f"{rows:,} rows are dated {calendar.card.cases.clock.write(start)}, long after the rest"
            for start, rows in calendar.history.strays.items()
        ]
        verdicts = [
            Verdict.of("no_stray_dates", strays),
            Verdict.of("corrections_apply", calendar.history.overruled_files() + pending.unwatched),
        ]
        metadata = {
            "files": len(self.run.sources),
            "newly_read": sum(output.fresh for output in self.run.outputs.values()),
            "periods_to_score": len(asked),
            "pending": [name for name, start in starts.items() if start in asked],
        }
        return Outcome(self.run.source_digest[:32], metadata, verdicts, partitions=list(starts))
