"""Finds the periods that new or corrected rows leave to be scored."""

from dataclasses import dataclass

from aml_pipeline.engine.checks import Check
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Outcome
from aml_pipeline.model.archive import Archive
from aml_pipeline.scoring.pending import pending_periods
from aml_pipeline.scoring.periods import Calendar


@dataclass(frozen=True)
class Arrivals:
    run: Run

    def materialise(self) -> Outcome:
        calendar = Calendar.of(self.run, Archive.of(self.run).champion())
        starts, pending = calendar.starts, pending_periods(self.run)
        # Blocked periods are asked for too, so that the run fails until their model is repaired.
        asked = pending.versions.keys() | pending.blocked.keys()
        strays = [
            f"{rows:,} rows are dated {calendar.card.cases.clock.write(start)}, long after the rest"
            for start, rows in calendar.history.strays.items()
        ]
        checks = [
            Check.of("no_stray_dates", strays),
            Check.of("corrections_apply", calendar.history.overruled_files() + pending.unwatched),
        ]
        metadata = {
            "files": len(self.run.sources),
            "periods_to_score": len(asked),
            "pending": [name for name, start in starts.items() if start in asked],
        }
        return Outcome(self.run.source_digest[:32], metadata, checks, partitions=list(starts))
