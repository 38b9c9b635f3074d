"""When people pay and how they round amounts, whether or not the payment is lawful."""

from datetime import date

import numpy as np
import polars as pl

FIRST_DAY = date(2024, 1, 1)
_ROUND_SHARE = 0.2
_HOURLY_ACTIVITY = np.repeat([0.1, 0.6, 1.0, 0.6, 0.2], [6, 3, 9, 4, 2])
_DAILY_ACTIVITY = [1, 1, 1, 1, 1, 0.7, 0.5]  # from Monday


def clock_times(day: np.ndarray, first_day: date, days: int) -> pl.Series:
    """Stretch even activity over nights and weekends, keeping its order."""
    daily = np.resize(np.roll(_DAILY_ACTIVITY, -first_day.weekday()), days)
    activity = np.outer(daily, _HOURLY_ACTIVITY).ravel()
    elapsed = np.concatenate([[0], np.cumsum(activity)]) / activity.sum() * days
    seconds = np.interp(day, elapsed, np.arange(len(elapsed)) * 3600)
    return pl.Series(np.datetime64(first_day, "ms") + seconds.astype("timedelta64[s]"))


def rounded(amounts: np.ndarray) -> pl.Series:
    """Some amounts keep only two digits, as people choose them."""
    # The amount's own far decimals decide, so that a wage is the same in every period.
    is_round = amounts * 1e4 % 1 < _ROUND_SHARE
    exact = pl.Series(amounts)
    return exact.round_sig_figs(2).zip_with(pl.Series(is_round), exact).clip(lower_bound=0.01)
