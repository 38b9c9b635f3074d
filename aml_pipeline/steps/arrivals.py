"""Reads the files that are new, and finds the periods that they leave to be scored."""

from dataclasses import dataclass

from aml_pipeline.steps.periods import Calendar, pending_periods
from aml_pipeline.steps.run import Run
from aml_pipeline.steps.step import Outcome


@dataclass(frozen=True)
class Arrivals:
    run: Run

    def materialise(self) -> Outcome:
        starts = Calendar.of(self.run, self.run.archive.champion()).starts
        pending = pending_periods(self.run)
        metadata = {
            "files": len(self.run.sources),
            "newly_read": sum(output.fresh for output in self.run.outputs.values()),
            "periods_to_score": len(pending),
            "pending": [name for name, start in starts.items() if start in pending],
        }
        return Outcome(self.run.source_digest[:32], metadata, partitions=list(starts))
