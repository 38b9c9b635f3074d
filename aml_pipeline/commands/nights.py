"""Which scores `aml score --out` owes its user: those issued since it last wrote them.

A period is issued when its alerts are recorded, by whichever run. So a night is a stretch of the
alerts' records, and a note in the state folder says which stretch was written last.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from aml_pipeline.engine.whole_files import drafting
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import ScoresRecord
from aml_pipeline.settings.home import Home


@dataclass
class Night:
    """The alerts' records with numbers above `after`, up to and including `through`."""

    archive: Archive
    after: int
    through: int

    def close(self) -> tuple[list[ScoresRecord], bool]:
        """The scores to write, by period, and whether they are new. If none are, the last again."""
        issued = [record.summary for record in self.archive.alerts.all()]
        is_new = bool(issued) and issued[-1]["number"] > self.through
        if is_new:
            self.after, self.through = self.through, issued[-1]["number"]
        latest = {s["period"]: s["scores_record"] for s in issued if s["number"] > self.after}
        return [self.archive.scores[latest[period]] for period in sorted(latest)], is_new


@contextmanager
def following_night(home: Home, dataset: str) -> Iterator[Night]:
    """The night counts as written only if the block ends without an error."""
    archive, note = Archive(home, dataset), home.state_folder("exports") / f"{dataset}.night"
    with FileLock(note.with_suffix(".night-lock")):
        night = _noted_night(archive, note) or _latest_night(archive)
        _write_note(night, note)  # or a first run that is killed would lose its start
        yield night
        _write_note(night, note)


def _noted_night(archive: Archive, note: Path) -> Night | None:
    """None where there is no note, or the records were restored from before it."""
    if not note.exists():
        return None
    night = Night(archive, *json.loads(note.read_text()))
    numbers = [record.summary["number"] for record in archive.alerts.all()]
    return night if night.through <= max(numbers, default=0) else None


def _latest_night(archive: Archive) -> Night:
    """What the latest run issued. A run records all of its scores before its first alerts."""
    issued = [record.summary for record in archive.alerts.all()]
    if not issued:
        return Night(archive, 0, 0)
    scored_at = archive.scores[issued[-1]["scores_record"]].summary["recorded_at"]
    earlier = [summary["number"] for summary in issued if summary["recorded_at"] < scored_at]
    return Night(archive, max(earlier, default=0), issued[-1]["number"])


def _write_note(night: Night, note: Path) -> None:
    with drafting(note) as draft:
        draft.write_text(json.dumps([night.after, night.through]))
