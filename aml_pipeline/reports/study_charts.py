"""The studies' charts, as PNG bytes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aml_pipeline.reports.charts import new_axes, png

# By series and place along the chart: each metric's mean and deviation.
Points = dict[tuple[str, str], dict[str, tuple[float, float] | None]]

_MOST_TICKS, _LONGEST_NAME, _MATRICES_ACROSS = 20, 28, 6
_LEAST_RANGE = 0.1  # of a heat map's colours, so that noise does not look like a finding


def _grids(points: Points) -> tuple[list[str], list[str], dict[str, np.ndarray]]:
    """The series, the places, and for each metric [series, places, mean and deviation]."""
    series, places = (list(dict.fromkeys(names)) for names in zip(*points, strict=True))
    grids: dict[str, np.ndarray] = {}
    for (name, place), spreads in points.items():
        for metric, spread in spreads.items():
            grid = grids.setdefault(metric, np.full((len(series), len(places), 2), np.nan))
            grid[series.index(name), places.index(place)] = spread or np.nan
    return series, places, grids


def _side_by_side(title: str, count: int, height: float, **shared: Any) -> list[Axes]:
    figure = Figure((2 + 4.2 * count, height), layout="constrained")
    figure.suptitle(title)
    return list(figure.subplots(1, count, squeeze=False, **shared)[0])


def lines(title: str, x_label: str, points: Points) -> bytes:
    series, places, grids = _grids(points)
    panels = _side_by_side(title, len(grids), 3.8)
    for axes, (metric, grid) in zip(panels, grids.items(), strict=True):
        for order, (name, own) in enumerate(zip(series, grid, strict=True)):
            nudged = np.arange(len(places)) + 0.04 * (order - (len(series) - 1) / 2)
            label = name if axes is panels[0] else None
            axes.errorbar(nudged, *own.T, marker="o", markersize=4, capsize=2, label=label)
        axes.set(xlabel=x_label, ylabel=f"Test {metric}", xlim=(-0.4, len(places) - 0.6))
        axes.set_xticks(range(len(places)), places)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    return png(panels[0])


def heat_maps(title: str, x_label: str, points: Points) -> bytes:
    series, places, grids = _grids(points)
    panels = _side_by_side(title, len(grids), 1.5 + 0.32 * len(series), sharey=True)
    for axes, (metric, grid) in zip(panels, grids.items(), strict=True):
        image = axes.imshow(grid[..., 0], cmap="Blues", aspect="auto")
        lowest, highest = image.get_clim()
        lowest = min(lowest, highest - _LEAST_RANGE)
        image.set_clim(lowest, highest)
        axes.set(title=f"Test {metric}", xlabel=x_label)
        axes.set_xticks(range(len(places)), places)
        axes.set_yticks(range(len(series)), series)
        for (row, column), mean in np.ndenumerate(grid[..., 0]):
            colour = "white" if mean > 0.4 * lowest + 0.6 * highest else "black"
            text = "" if np.isnan(mean) else f"{mean:.3f}"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    return png(panels[0])


def confusion_matrices(title: str, counts: Mapping[str, np.ndarray]) -> bytes:
    """Each has its true negatives, false positives, false negatives and true positives."""
    across = min(len(counts), _MATRICES_ACROSS)
    down = -(-len(counts) // across)
    figure = Figure((max(5.5, 0.6 + 1.9 * across), 0.8 + 1.35 * down), layout="constrained")
    figure.suptitle(title)
    for place, (name, own) in enumerate(counts.items()):
        axes, matrix = figure.add_subplot(down, across, place + 1), own.reshape(2, 2)
        shares = matrix / matrix.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=2, aspect="auto")
        axes.set_title(name, fontsize=9)
        is_first, is_lowest = place % across == 0, place + across >= len(counts)
        axes.set_xticks([0, 1] * is_lowest, ["not flagged", "flagged"] * is_lowest, fontsize=8)
        axes.set_yticks([0, 1] * is_first, ["licit", "illicit"] * is_first, fontsize=8)
        for (row, column), count in np.ndenumerate(matrix):
            axes.text(column, row, f"{count:,.0f}", ha="center", va="center", fontsize=9)
    return png(axes)


def search(detector: str, values: Sequence[float]) -> bytes:
    axes = new_axes(f"Tuning {detector}", "Trial (0 is the present settings)", "Validation AP")
    axes.plot(values, "o", label="trial")
    axes.plot(np.maximum.accumulate(values), drawstyle="steps-post", label="best so far")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return png(axes)


def _account_axes(title: str, x_label: str, accounts: Sequence[str]) -> Axes:
    axes = new_axes(title, x_label, "", (9, 1.8 + 0.24 * len(accounts)))
    names = [name[:_LONGEST_NAME] for name in accounts]
    axes.set_yticks(range(len(names)), names, parse_math=False, fontsize=8)
    axes.grid(False)
    return axes


def top_scores(top: pl.DataFrame) -> bytes:
    axes = _account_axes("The highest scores", "Score", top["account"].to_list())
    axes.barh(range(len(top)), top["score"], xerr=top["deviation"].fill_null(0))
    axes.set(xlim=(0, 1), ylim=(len(top) - 0.5, -0.5))
    return png(axes)


def by_account(
    title: str, accounts: Sequence[str], table: pl.DataFrame, along: str, value: str
) -> bytes:
    """A heat map, which is blank where the table has no row."""
    places = {place: index for index, place in enumerate(table[along].unique(maintain_order=True))}
    grid = np.full((len(accounts), len(places)), np.nan)
    for account, place, shown in table.select("account", along, value).rows():
        grid[accounts.index(account), places[place]] = shown
    axes = _account_axes(title, along.replace("_", " ").capitalize(), accounts)
    axes.figure.colorbar(axes.imshow(grid, aspect="auto", vmin=0), ax=axes, label=value)
    every = -(-len(places) // _MOST_TICKS)
    names = [str(place) for place in places][::every]
    axes.set_xticks(range(0, len(places), every), names, rotation=45, ha="right", fontsize=8)
    return png(axes)
