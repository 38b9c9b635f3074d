"""Whether a dataset's numeric times can be counts of its `time_unit`."""

import polars as pl

from aml_pipeline.settings.clock import DAY, UNIT_LENGTHS, Clock
from aml_pipeline.sources.values.compact_dates import advise_date_format

_YEAR = 365.25 * DAY
_LONGEST_YEARS = 50
_SAMPLED_ROWS = 10_000
_FEWEST_DATES = 5  # fewer counts may all spell dates by chance


def doubt_time_unit(rows: pl.DataFrame, clock: Clock) -> str | None:
    """Why the unit must be wrong, with the place and the fix. None where it may be right."""
    if clock.dated or rows.is_empty():
        return None
    sample = rows.select("time", "file", "line").gather_every(len(rows) // _SAMPLED_ROWS + 1)
    times = sample["time"].sort()
    # A few stray rows at either end say nothing about the unit.
    first, last = times[len(times) // 100], times[-1 - len(times) // 100]
    row = sample.filter(time=last).row(0, named=True)
    place = f"{row['file']}, line {row['line']}: the time {clock.write(last)}"
    counts = (times // UNIT_LENGTHS[clock.unit]).unique().cast(pl.String)
    if len(counts) >= _FEWEST_DATES and (setting := advise_date_format(counts)):
        return (
            f"{place} is read as a count of {clock.unit}s, but it and the others spell dates. "
            f"Set {setting} in place of `time_unit`."
        )
    years = (last - first) / _YEAR
    if years > _LONGEST_YEARS:
        return (
            f"{place} is read as a count of {clock.unit}s, so the data would span {years:,.0f} "
            "years. Set `time_unit` to what the times count, such as second, minute or hour."
        )
    return None
