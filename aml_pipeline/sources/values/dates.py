"""Calendar dates and times of day, from text."""

import polars as pl

from aml_pipeline.settings.clock import HOUR, MINUTE, SECOND

_NUMERIC_DATE = r"^\d{1,2}-\d{1,2}-(?:\d{4}|\d\d)$"
_SHORT_YEAR = r"^\d{1,2}-\d{1,2}-\d\d$"
_PLAIN_FORMATS = {
    r"^\d{4}-\d{1,2}-\d{1,2}$": "%Y-%m-%d",
    r"^(?:19|20)\d{6}$": "%Y%m%d",
    r"^\d{1,2}-[a-z]{3}-\d{4}$": "%d-%b-%Y",
    r"^\d{1,2}-[a-z]{3}-\d\d$": "%d-%b-%y",
    r"^[a-z]{3}-\d{1,2}-\d{4}$": "%b-%d-%Y",
    r"^\d{4}-[a-z]{3}-\d{1,2}$": "%Y-%b-%d",
}
_ORDERS = {"day_first": "%d-%m", "month_first": "%m-%d"}
_CLEAR_MAJORITY = 3
_MONTH_NAME = (
    r"\b(?:(jan)uary|(feb)ruary|(mar)ch|(apr)il|(jun)e|(jul)y|(aug)ust|(sep)t(?:ember)?"
    r"|(oct)ober|(nov)ember|(dec)ember)\b"
)
_TIME_OF_DAY = (
    r"(?i)^(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?\s*(?:(?<half>[ap])\.?m\.?)?\s*"
    r"(?<zone>z|(?:utc|gmt)?(?:(?<sign>[+-])(?<hours>[01]?[0-9])(?::?(?<minutes>[0-5][0-9]))?)?)$"
)


def parse_dates(text: pl.Series, order: str | None) -> pl.Series:
    """Microseconds of each midnight, or null. 03/04/2022 needs an `order`."""
    dashed = _dashed(text)
    formats = dict(_PLAIN_FORMATS)
    if order:
        formats[_SHORT_YEAR] = f"{_ORDERS[order]}-%y"
        formats[r"^\d{1,2}-\d{1,2}-\d{4}$"] = f"{_ORDERS[order]}-%Y"
    readings = [
        pl.when(dashed.str.contains(shape)).then(dashed).str.to_date(pattern, strict=False)
        for shape, pattern in formats.items()
    ]
    return pl.select(pl.coalesce(readings).dt.epoch("us")).to_series()


def possible_orders(dates: pl.Series) -> list[str]:
    """The orders of day and month that `dates` leave open; none where it makes no difference.

    A few mistyped dates do not unsettle what many others show.
    """
    dates = dates.filter(needs_order(dates))
    if _dashed(dates).str.contains(_SHORT_YEAR).any():
        return list(_ORDERS)  # 22/10/07 may even start with the year
    by_day, by_month = (parse_dates(dates, order) for order in _ORDERS)
    if by_day.equals(by_month):
        return []
    only_by_day = dates.filter(by_day.is_not_null() & by_month.is_null()).n_unique()
    only_by_month = dates.filter(by_month.is_not_null() & by_day.is_null()).n_unique()
    if only_by_day > _CLEAR_MAJORITY * only_by_month:
        return ["day_first"]
    return ["month_first"] if only_by_month > _CLEAR_MAJORITY * only_by_day else list(_ORDERS)


def needs_order(dates: pl.Series) -> pl.Series:
    return _dashed(dates).str.contains(_NUMERIC_DATE)


def parse_times_of_day(text: pl.Series) -> pl.Series:
    """A struct of microseconds: `since_midnight`, and the zone's `offset` where it names one."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64)

    hour, half = number("hour"), pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null() & (hour < 24))
        .then(hour)
        .when(half.is_not_null() & hour.is_between(1, 12))
        .then(hour % 12 + 12 * (half == "p"))
    )
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    seconds = number("second").fill_null(0) * SECOND + fraction
    offset = number("hours").fill_null(0) * HOUR + number("minutes").fill_null(0) * MINUTE
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    parts = text.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    return parts.select(
        since_midnight=hour * HOUR + number("minute") * MINUTE + seconds,
        offset=pl.when(pl.col("zone") != "").then(sign * offset),
    ).to_struct()


def _dashed(text: pl.Series) -> pl.Series:
    """`4 March, 2022` as `4-mar-2022`."""
    short_month = "".join(f"${{{group}}}" for group in range(1, 12))
    text = text.str.normalize("NFKC").str.to_lowercase().str.replace(_MONTH_NAME, short_month)
    return text.str.replace_all(r"[-/.,\s]+", "-").str.strip_chars("-")
