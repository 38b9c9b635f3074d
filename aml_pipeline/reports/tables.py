"""The comparison as a table."""

import re

from aml_pipeline.evaluation.comparison import Result, Row
from aml_pipeline.evaluation.metrics import HOLD_RECALL

METRIC_NAMES = {
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "AP",
}
_MARKUP = re.compile(r"[\\`*\[\]<>|&]")
_OF_RULES = "recall_of_rules_at_budget"
_COLUMNS = {
    "Alert recall": ("recall_at_budget", "test"),
    "Alert precision": ("precision_at_budget", "test"),
    "F1": ("f1", "test"),
    "Precision": ("precision", "test"),
    "Recall": ("recall", "test"),
    "ROC AUC": ("roc_auc", "test"),
    "AP": ("average_precision", "test"),
    "Validation AP": ("average_precision", "validation"),
}


def percent(ratio: float) -> str:
    return f"{ratio * 100:.6g}%"


def is_recall_withheld(result: Result) -> bool:
    return "about" in result and result["about"]["recall_withheld"]


def _columns(result: Result) -> dict[str, tuple[str, str]]:
    if not result["checked"]:
        return {name: own for name, own in _COLUMNS.items() if own[1] != "test"}
    if not is_recall_withheld(result):
        return _COLUMNS
    kept = {name: own for name, own in _COLUMNS.items() if own[0] not in HOLD_RECALL}
    if result["test"].get(_OF_RULES) is None:
        return kept
    return {"Rules' reports alerted": (_OF_RULES, "test")} | kept


def comparison_cells(rows: list[Row]) -> list[list[str]]:
    """A header, then a line for each row. A star marks the selected one."""
    columns = _columns(rows[0].results[0])
    return [["Detector", "Labels", *columns]] + [
        [row.name + " ★" * row.selected, percent(row.label_ratio)]
        + [spread_text(row, *column) for column in columns.values()]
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
    result = rows[0].results[0]
    others = "precision counts" if is_recall_withheld(result) else "F1, precision and recall count"
    caption = (
        f"Test figures under the {protocol} protocol{spread}. Alerts keep to the threshold and the "
        f"budget; {others} all flagged cases."
    )
    if not result["checked"]:
        caption = unchecked_note(result)
    if about := result.get("about"):
        caption += f" {about['text']}"
    return f"{caption} ★ is the best on validation.\n\n{markdown_table(comparison_cells(rows))}"


def unchecked_note(result: Result) -> str:
    test = result["test"]
    illicit = test["true_positives"] + test["false_negatives"]
    licit = test["true_negatives"] + test["false_positives"]
    return (
        f"These models are unchecked: the test holds {illicit:,} illicit and {licit:,} licit "
        "labels, too few to claim any figure. Validation only chooses among them."
    )


def spread_text(row: Row, metric: str, part: str = "test") -> str:
    spread = row.spread(metric, part)
    if spread is None:
        return ""
    return f"{spread[0]:.3f} ± {spread[1]:.3f}" if len(row.results) > 1 else f"{spread[0]:.3f}"
