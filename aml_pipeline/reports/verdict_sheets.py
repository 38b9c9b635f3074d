"""A sheet for investigators' verdicts, written as the dataset's own label files are read."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.reports.spreadsheets import write_table
from aml_pipeline.settings.clock import DAY, SECOND, UNIT_LENGTHS, Clock
from aml_pipeline.settings.sources import (
    GraphSource,
    LabelFile,
    PaymentsSource,
    Source,
    Spelling,
    column_key,
)
from aml_pipeline.sources.files import find_tables
from aml_pipeline.sources.header import find_named_header
from aml_pipeline.sources.values.text import split_ids

_DATE_PATTERNS = {None: "%Y-%m-%d", "day_first": "%d/%m/%Y", "month_first": "%m/%d/%Y"}
_EXAMPLE_TIME = 19_753 * DAY  # 2024-01-31, in which day and month cannot be confused


@dataclass(frozen=True)
class SheetLayout:
    labels: LabelFile
    labelled: str  # what the ids name
    spelling: Spelling
    clock: Clock

    @classmethod
    def of(cls, source: Source, clock: Clock) -> "SheetLayout":
        """Without label files, the columns have the names of their settings."""
        labels = source.labels if isinstance(source, PaymentsSource | GraphSource) else None
        if labels and not labels.label:
            raise UserError(
                f"Every row under {labels.path} counts as illicit, as `labels.label` names no "
                "column, so a sheet there would convict everyone on it. Add a column of 1s to "
                "those files, and name it in `labels.label`."
            )
        plain: dict[str, Any] = {"id": "id", "label": "label", "known_at": "known_at"}
        labels = labels or LabelFile(path=Path(), **plain)
        labelled = source.labelled if isinstance(source, PaymentsSource) else "node"
        return cls(labels, labelled, labels.spelling(source), clock)

    def write(self, rows: pl.DataFrame, path: Path, origin: str = "alerts") -> None:
        """`rows` has `id`, the `first` and `last` time of the activity, and perhaps `alert_id`."""
        labels, blank = self.labels, pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        columns = {"alert_id": rows["alert_id"]} if "alert_id" in rows.columns else {}
        filled = dict(zip(labels.id, split_ids(rows["id"], labels.id), strict=True))
        for name, times in ((labels.active_from, rows["first"]), (labels.active_to, rows["last"])):
            if name:
                filled.setdefault(name, self._write_times(times))
        for name in filter(None, (labels.label, labels.known_at, labels.typology)):
            filled.setdefault(name, blank)
        if labels.origin:
            filled.setdefault(labels.origin, blank.fill_null(origin))
        if column_key("alert_id") in map(column_key, filled):
            columns = {}
        sheet = pl.DataFrame(columns | filled).unique(maintain_order=True)
        write_table(sheet, path, self._delimiter(), self.spelling.encoding)

    def instructions(self) -> str:
        illicit, licit = (
            " or ".join(map(repr, values or [usual]))
            for values, usual in (
                (self.spelling.illicit_values, "illicit"),
                (self.spelling.licit_values, "licit"),
            )
        )
        said = (
            f"In {self.labels.label!r}, type {illicit} for laundering and {licit} for a clearance."
        )
        if self.labels.known_at:
            example = self._write_times(pl.Series([_EXAMPLE_TIME]))[0]
            when = f"as in {example}" if self.clock.dated else f"as a count of {self.clock.unit}s"
            said += f" In {self.labels.known_at!r}, type when that was decided, {when}."
        return f"{said} A blank is no verdict."

    def _delimiter(self) -> str:
        """Where no setting names it, the other label files show it."""
        if self.spelling.delimiter or self.labels.path == Path():
            return self.spelling.delimiter or ","
        try:
            first = next(file for file in find_tables(self.labels.path) if not file.is_parquet)
            return find_named_header(first, self.spelling, self.labels.id).delimiter
        except (UserError, StopIteration):
            return ","

    def _write_times(self, times: pl.Series) -> pl.Series:
        """Each time is the first or the last microsecond of a period."""
        if not self.clock.dated:
            return self._write_counts(times)
        moments = times.cast(pl.Datetime("us", "UTC"))
        moments = moments.dt.convert_time_zone(self.spelling.zone_of_dates)
        pattern = (self.spelling.date_format or "").replace(".%f", "%.f")
        if not pattern:
            pattern = _DATE_PATTERNS[self.spelling.date_order]
            on_the_wall = moments.dt.replace_time_zone(None).dt.epoch("us")
            pattern += "" if _are_bounds_of(DAY, on_the_wall) else " %H:%M:%S%:z"
        if any(code in pattern for code in ("%H", "%I", "%T", "%R")):
            moments = moments.dt.convert_time_zone(self.spelling.time_zone)
        return moments.dt.strftime(pattern)

    def _write_counts(self, times: pl.Series) -> pl.Series:
        unit = UNIT_LENGTHS[self.clock.unit]
        step = unit if _are_bounds_of(unit, times) else SECOND
        counts = [None if time is None else self.clock.write(time // step * step) for time in times]
        return pl.Series(counts, dtype=pl.String).str.replace(
            ".", self.spelling.decimal_mark or ".", literal=True
        )


def _are_bounds_of(length: int, times: pl.Series) -> bool:
    return bool((times.drop_nulls() % length).is_in([0, length - 1]).all())
