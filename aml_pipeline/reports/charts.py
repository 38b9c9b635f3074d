"""Charts, as PNG bytes."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aml_pipeline.evaluation.comparison import Result, Row
from aml_pipeline.reports.tables import is_recall_withheld, percent

_MOST_TICKS = 8
_F1 = "Test F1 at the threshold"


def new_axes(
    title: str, x_label: str, y_label: str, size: tuple[float, float] = (7.2, 3.8)
) -> Axes:
    axes = Figure(size, layout="constrained").subplots()
    axes.set(title=title, xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def png(axes: Axes) -> bytes:
    figure, image = axes.get_figure(root=True), io.BytesIO()
    assert figure
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right center", frameon=False, fontsize=9)
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()


def comparison_charts(rows: list[Row], selected: Result, protocol: str) -> dict[str, bytes]:
    """By name. A chart is a claim too, so unchecked results get none. All of these show recall."""
    if not selected["checked"] or is_recall_withheld(selected):
        return {}
    return {
        "f1_by_label_ratio": f1_by_label_ratio(rows, protocol),
        "f1_by_period": f1_by_period(rows, protocol),
        "confusion_matrix": confusion_matrix(selected),
    }


def f1_by_label_ratio(rows: list[Row], protocol: str) -> bytes:
    axes = new_axes(f"F1 by label ratio ({protocol} protocol)", "Share of labels used", _F1)
    ratios = sorted({row.label_ratio for row in rows})
    names = list(dict.fromkeys(row.name for row in rows))
    for order, name in enumerate(names):
        own = [row for row in rows if row.name == name]
        means, deviations = np.array([row.spread("f1") for row in own]).T
        nudge = 0.03 * (order - len(names) / 2)  # keeps the error bars apart
        places = [ratios.index(row.label_ratio) + nudge for row in own]
        axes.errorbar(places, means, deviations, marker="o", capsize=2, label=name)
    axes.set_xticks(range(len(ratios)), [percent(ratio) for ratio in ratios])
    axes.set_xlim(-0.4, len(ratios) - 0.6)
    return png(axes)


def f1_by_period(rows: list[Row], protocol: str) -> bytes:
    axes = new_axes(f"F1 by period ({protocol} protocol, most labels)", "Period", _F1)
    for row in rows:
        if row.label_ratio == rows[-1].label_ratio:
            periods = row.results[0]["periods"]
            axes.plot([period["f1"] for period in periods], marker=".", label=row.name)
    every = -(-len(periods) // _MOST_TICKS)
    names = [period["period"] for period in periods]
    axes.set_xticks(range(0, len(names), every), names[::every], rotation=30, ha="right")
    return png(axes)


def confusion_matrix(result: Result) -> bytes:
    test = result["test"]
    unflagged = np.array([test["true_negatives"], test["false_negatives"]])
    flagged = np.array([test["false_positives"], test["true_positives"]])
    alerted = np.array([test["false_positives_at_budget"], test["true_positives_at_budget"]])
    counts = np.column_stack([unflagged, flagged - alerted, alerted])
    axes = new_axes(f"{result['detector']} on the test part", "", "", (4.9, 3.4))
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=2)
    axes.grid(False)
    axes.set_xticks([0, 1, 2], ["not flagged", "flagged, but\nover budget", "alerted"])
    axes.set_yticks([0, 1], ["licit", "illicit"])
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, f"{count:,}", ha="center", va="center")
    return png(axes)
