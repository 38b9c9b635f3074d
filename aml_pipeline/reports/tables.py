"""The comparison as a table."""

import re

from aml_pipeline.evaluation.comparison import Row

METRIC_NAMES = {
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "AP",
}
_MARKUP = re.compile(r"[\\`*\[\]<>|&]")
_COLUMNS = {
    "F1": ("f1", "test"),
    "Precision": ("precision", "test"),
    "Recall": ("recall", "test"),
    "ROC AUC": ("roc_auc", "test"),
    "AP": ("average_precision", "test"),
    "Validation AP": ("average_precision", "validation"),
}


def percent(ratio: float) -> str:
    return f"{ratio * 100:.6g}%"


def comparison_cells(rows: list[Row]) -> list[list[str]]:
    """A header, then a line for each row. A star marks the selected one."""
    return [["Detector", "Labels", *_COLUMNS]] + [
        [row.name + " ★" * row.selected, percent(row.label_ratio)]
        + [spread_text(row, *column) for column in _COLUMNS.values()]
        for row in rows
    ]


def markdown_table(lines: list[list[str]]) -> str:
    """Aligned, so that it reads in a terminal too. The first line is the header."""
    cells = [[_MARKUP.sub(r"\\\g<0>", " ".join(cell.split())) for cell in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)


def comparison_markdown(rows: list[Row], protocol: str) -> str:
    spread = ", mean ± standard deviation over seeds" * (len(rows[0].results) > 1)
    caption = f"Test figures under the {protocol} protocol{spread}. ★ is the best on validation."
    return f"{caption}\n\n{markdown_table(comparison_cells(rows))}"


def spread_text(row: Row, metric: str, part: str = "test") -> str:
    spread = row.spread(metric, part)
    if spread is None:
        return ""
    return f"{spread[0]:.3f} ± {spread[1]:.3f}" if len(row.results) > 1 else f"{spread[0]:.3f}"
