"""Origins and what they do to figures, against answers worked out by hand."""

import polars as pl
import pytest

from aml_pipeline.evaluation.metrics import measure
from aml_pipeline.evaluation.origins import ORIGIN, infer_origins


def test_a_case_keeps_the_origin_that_owes_least_to_the_model():
    rows = [
        (0, 0, None, True, True, True),
        # The audit that also drew this alert's case has not answered it.
        (1, 1, None, False, True, True),
        # One verdict covers a case of the rules, one of ours, and one that nobody raised.
        (2, 2, None, True, False, False),
        (2, 3, None, False, False, True),
        (2, 4, None, False, False, False),
        # A tip confirms what our alert found.
        (3, 5, None, False, False, True),
        (4, 5, "other", False, False, True),
        (5, 6, None, False, False, False),
        (6, 7, None, False, True, False),
        # Our sheet closed two of the rules' cases, and the rules' own outcomes have one of them.
        (7, 8, "alerts", True, False, True),
        (8, 9, "alerts", True, False, True),
        (9, 9, None, True, False, True),
    ]
    names = ["verdict", "row", "origin", "ruled", "drawn", "alerted"]
    found = infer_origins(pl.DataFrame(rows, names, orient="row"))["origin"].to_list()
    assert found == [
        "rules",
        "alerts",
        "rules",
        "alerts",
        "alerts",
        "other",
        "other",
        "audit",
        "alerts",
        "rules",
    ]


def cases_of(labels, origin):
    """Of 100 cases, the model flags the first 30."""
    flagged = pl.int_range(100) < 30
    return pl.DataFrame({"label": pl.Series(labels, dtype=pl.Int8)}).with_columns(
        score=1 - pl.int_range(100) / 100,
        flagged=flagged,
        alerted=flagged,
        part=pl.lit("test"),
        mature=True,
        period=0,
        typology=pl.lit("fan"),
        never_reported=True,
        origin=pl.when(pl.col("label").is_not_null()).then(pl.lit(origin, ORIGIN)),
    )


@pytest.mark.parametrize("origin", ["alerts", "audit"])
def test_no_figure_shows_recall_on_labels_that_the_scores_chose(origin):
    result = measure(cases_of([1] * 19 + [0] * 11 + [None] * 70, origin), 5)
    assert result["test"]["precision"] == pytest.approx(19 / 30)
    for figures in (result["test"], *result["periods"], *result["typologies"]):
        shown = {name for name, value in figures.items() if value is not None}
        assert not {name for name in shown if "recall" in name or name in ("f1", "accuracy")}


@pytest.mark.parametrize(("missed", "recall"), [(0, None), (6, 0.76)])
def test_silence_gives_a_recall_only_if_reports_also_come_from_elsewhere(missed, recall):
    origins = ["alerts"] * 19 + [None] * (81 - missed) + ["other"] * missed
    cases = cases_of([1] * 19 + [0] * (81 - missed) + [1] * missed, "alerts")
    result = measure(cases.with_columns(origin=pl.Series(origins, dtype=ORIGIN)), 5)
    assert result["test"]["recall"] == recall
    assert ("about" in result) == (recall is None)


@pytest.mark.parametrize("blank", [0, 3])
def test_labels_for_nearly_every_case_keep_their_figures_and_keys(blank):
    cases = cases_of([1] * 19 + [0] * (75 - blank) + [None] * blank + [1] * 6, "alerts")
    result = measure(cases, 5)
    assert result["test"]["recall"] == pytest.approx(0.76)
    assert result == measure(cases.drop("origin"), 5)
