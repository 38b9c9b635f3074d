"""Only what came back on the sheet is an answer to an audit."""

import polars as pl
import pytest

from aml_pipeline.evaluation.audit.answers import (
    Draw,
    find_answers,
    overturned_labels,
    returned_verdicts,
    verdicts_on,
)
from aml_pipeline.sources.tables import ORIGIN
from aml_pipeline.sources.values.labels import label_table

DRAWN = range(0, 400, 10)
OLD = [("old.csv", number, 1) for number in range(0, 400, 4)]  # half of the drawn have a report


def labels_of(verdicts, first=100, last=199):
    rows = pl.DataFrame(verdicts, ["file", "id", "label"], orient="row").with_row_index("line")
    return label_table(rows.with_columns(active_from=first, active_to=last))


def draw_of(drawn, before=OLD):
    frame = pl.DataFrame({"case_id": [f"{number}@100" for number in range(400)], "chance": 0.1})
    sheet = frame[list(drawn)].select("case_id", id=pl.Series(map(str, drawn)), first=100, last=199)
    frame = frame.with_columns(drawn=pl.col("case_id").is_in(sheet["case_id"].implode()))
    labels = labels_of(before)
    return Draw(frame.lazy(), sheet, verdicts_on(sheet, labels), counts(labels))


def counts(labels):
    return dict(labels["file"].value_counts().iter_rows())


def answers(labels, *draws):
    found = find_answers(list(draws), labels, counts(labels))
    return [{int(case.split("@")[0]): label for case, label in own.iter_rows()} for own in found]


def cleared(file, numbers):
    return [(file, number, 0) for number in numbers]


@pytest.mark.parametrize(
    ("verdicts", "answered"),
    [
        (OLD, []),
        ([("renamed.csv", *verdict[1:]) for verdict in OLD], []),
        (OLD + cleared("old.csv", range(1, 400, 3)), []),
        (OLD + cleared("one alert.csv", [10]), []),
        (OLD + cleared("sheet.csv", DRAWN), DRAWN),
        (OLD + cleared("sheet.csv", DRAWN[:8]) + cleared("new.csv", range(1, 400, 3)), DRAWN[:8]),
        (OLD + cleared("ann.csv", DRAWN[:8]) + cleared("bob.csv", DRAWN[8:16]), DRAWN[:16]),
        (OLD + cleared("old.csv", DRAWN[:8]), DRAWN[:8]),
        (OLD + cleared("old.csv", [*DRAWN, *range(1, 400, 2)]), DRAWN),
    ],
    ids=[
        "nothing came back",
        "the old file was renamed",
        "the rules' outcomes go on",
        "one drawn case was alerted",
        "a whole sheet",
        "part of a sheet beside new outcomes",
        "two reviewers",
        "part of a sheet was appended",
        "a sheet and new outcomes were appended",
    ],
)
def test_the_answers_are_the_sheets_own(verdicts, answered):
    assert answers(labels_of(verdicts), draw_of(DRAWN)) == [dict.fromkeys(answered, 0)]


def test_the_sheet_of_our_alerts_answers_no_audit():
    labels = labels_of(cleared("alerts.csv", DRAWN[:8]))
    assert answers(labels.with_columns(origin=pl.lit("alerts", ORIGIN)), draw_of(DRAWN)) == [{}]


@pytest.mark.parametrize(("rows", "overturned"), [(DRAWN, {1}), (DRAWN[1::2], set())])
def test_an_answer_overturns_only_a_verdict_that_differs(rows, overturned):
    labels, draw = labels_of(OLD + cleared("sheet.csv", rows)), draw_of(DRAWN)
    (returned,) = returned_verdicts([draw], labels, counts(labels))
    assert overturned_labels(draw, returned, labels) == overturned


def test_a_verdict_on_another_period_is_no_answer():
    assert answers(labels_of(cleared("sheet.csv", DRAWN), 200, 299), draw_of(DRAWN)) == [{}]


def test_a_sheet_answers_only_its_own_sample_where_two_share_cases():
    other = [*DRAWN[:30], *range(5, 105, 10)]
    labels = labels_of(OLD + cleared("sheet.csv", other))
    assert answers(labels, draw_of(DRAWN), draw_of(other)) == [{}, dict.fromkeys(other, 0)]


def test_a_case_of_several_payments_is_licit_only_if_all_are():
    draw = draw_of(DRAWN)
    sheet = pl.concat([draw.sheet, draw.sheet.head(3).with_columns(pl.col("id") + "9")])
    draw = Draw(draw.frame, sheet, draw.earlier, draw.verdicts_by_file)
    labels = labels_of([*cleared("sheet.csv", [*DRAWN, 109]), ("sheet.csv", 209, 1)])
    assert answers(labels, draw) == [dict.fromkeys(DRAWN[1:], 0) | {20: 1}]
