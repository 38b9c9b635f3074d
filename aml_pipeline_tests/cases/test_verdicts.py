"""Which verdict stands, from the files on disk to each case's label."""

import random

import polars as pl
import pytest

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.errors import UserError
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.refusal import refuse_invalid
from aml_pipeline_tests.sources.ledgers import HEADER, ledger, write

SHEET = "who,label,known,from,to"
DATES = {"active_from": "from", "active_to": "to"}


def source_of(folder, payments, files, column=False, listed=None, **settings):
    """`files` holds each label file's rows by its name. A `column` is a label and its date."""
    write(folder / "pay.csv", f"id,{HEADER}" + ",label,known" * column, *payments)
    for name, rows in files.items():
        write(folder / "labels" / f"{name}.csv", SHEET, *rows)
    columns = {"id": "id"} | ({"label": "label", "known_at": "known"} if column else {})
    labels = {"path": folder / "labels", "id": "who", "label": "label", "known_at": "known"}
    labels |= listed or {}
    return ledger(folder / "pay.csv", columns, labels=labels, external_accounts=["x"], **settings)


def labels_of(source, before=None, tables=None):
    """Each case's label, or None, from the verdicts known `before` a day."""
    tables = tables or refuse_invalid(read_source(source))
    if before is not None:
        known = tables["labels"].filter((pl.col("known_at") < before * DAY).fill_null(True))
        tables = Tables(tables.frames | {"labels": known}, tables.facts)
    data = kind_of(CaseRecipe.settle(tables, source, CaseSettings())).build(tables, linked=False)
    found, ids = (
        kind_of(data.recipe).labels(tables, data.cases, data.ledger),
        data.cases.table["case_id"],
    )
    return dict.fromkeys(ids) | dict(zip(ids.gather(found["row"]), found["label"], strict=True))


def label_by_brute_force(verdicts, days):
    """Day by day, from verdicts of (label, known, first, last)."""
    said = set()
    for day in days:
        about = [
            (label, known, first)
            for label, known, first, last in verdicts
            if (first is None or first <= day) and (last is None or day <= last)
        ]
        cleared = [known for label, known, _ in about if label == 0 and known is not None]
        for label, known, first in about:
            overruled = any((known is None or at > known) and at >= (first or 0) for at in cleared)
            said.add(0 if overruled else label)
    return max(said, default=None)


@pytest.mark.parametrize("seed", range(3))
def test_labels_equal_brute_force_however_the_files_are_named_and_ordered(tmp_path, seed):
    rng, accounts = random.Random(seed), [f"a{number}" for number in range(150)]
    verdicts = {account: {} for account in accounts}
    for account in accounts * 5:
        ends = [rng.choice([day, day, day, None]) for day in sorted(rng.choices(range(15), k=2))]
        known = rng.choice([None, *range(10, 16)])
        verdicts[account][known, *ends] = rng.choice([0, 0, 1])
    rows = [
        ",".join("" if value is None else str(value) for value in (account, label, *dates))
        for account in accounts
        for dates, label in verdicts[account].items()
    ]
    payments = [f"{who}-{day},{day},{who},x,1" for who in accounts for day in (0, 5, 10)]
    for naming in ("abc", "cba"):
        rng.shuffle(rows)
        files = {name: rows[place::3] for place, name in enumerate(naming)}
        source = source_of(
            tmp_path / naming, payments, files, listed=DATES, unit="account", review_period="5d"
        )
        tables = refuse_invalid(read_source(source))
        for before in (12, 14, 99):
            assert labels_of(source, before, tables) == {
                f"{account}@{start}": label_by_brute_force(
                    [(label, *at) for at, label in said.items() if (at[0] or 0) < before],
                    range(start, start + 5),
                )
                for account, said in verdicts.items()
                for start in (0, 5, 10)
            }


@pytest.mark.parametrize("names", ["abc", "cba", "bca"])
def test_a_payments_history_is_kept_across_files(tmp_path, names):
    files = dict(zip(names, (["p,1,3,,"], ["p,0,5,,"], ["p,1,7,,"]), strict=True))
    source = source_of(tmp_path, ["p,1,a,b,5"], files)
    assert [labels_of(source, day)["p"] for day in (2, 4, 6, 8)] == [None, 1, 0, 1]


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_files_that_disagree_need_dates_and_then_a_report_wins_a_tie(tmp_path, names):
    def disagree(known):
        files = dict(zip(names, ([f"p,1,{known},,"], [f"p,0,{known},,"]), strict=True))
        return labels_of(source_of(tmp_path, ["p,1,a,b,5"], files))

    assert disagree(3) == {"p": 1}
    with pytest.raises(UserError, match=r"(?s)consistent_labels.*illicit on line 2.*known_at"):
        disagree("")


@pytest.mark.parametrize(
    ("column", "listed", "on_day_4", "today"),
    [
        ("1,", "0,", 0, 0),
        ("1,3", "0,", 0, 0),
        ("1,3", "0,3", 0, 0),
        ("0,", "1,5", 0, 1),
        ("1,3", "0,5", 1, 0),
        ("1,5", "0,3", 0, 1),
    ],
)
def test_a_file_overrides_the_column_unless_dates_tell(tmp_path, column, listed, on_day_4, today):
    source = source_of(tmp_path, [f"p,1,a,b,5,{column}"], {"a": [f"p,{listed},,"]}, column=True)
    assert (labels_of(source, 4), labels_of(source)) == ({"p": on_day_4}, {"p": today})
    assert read_source(source).facts.counts["corrected_labels"] == 1


@pytest.mark.parametrize("missing", ["unknown", "licit"])
def test_dates_decide_between_the_labels_of_a_corrected_payment(tmp_path, missing):
    header = f"id,{HEADER},label,known"
    write(tmp_path / "1.csv", header, "p,1,a,b,5,1,9", "q,1,a,b,5,1,3", "r,1,a,b,5,1,3")
    write(tmp_path / "2.csv", header, "p,1,a,b,6,0,3", "q,1,a,b,6,0,9", "r,1,a,b,6,,")
    columns = {"id": "id", "label": "label", "known_at": "known"}
    source = ledger(tmp_path, columns, missing_label=missing)
    assert read_source(source)["payments"]["amount"].to_list() == [6, 6, 6]
    assert labels_of(source, 5) == {"p": 0, "q": 1, "r": 1}
    assert labels_of(source) == {"p": 1, "q": 0, "r": 1}


def test_a_blank_row_of_a_sheet_is_no_verdict(tmp_path):
    files = {"reports": ["p,1,3,,"], "sheet": ["p,,9,,", "q,,9,,"]}
    source = source_of(tmp_path, ["p,1,a,b,5", "q,1,a,b,6"], files, missing_label="licit")
    assert labels_of(source) == {"p": 1, "q": 0}
    assert read_source(source)["labels"]["id"].to_list() == ["p"]


@pytest.mark.parametrize(
    ("cleared", "label"),
    [
        (["2024-02-01,2024-02-29"], 1),
        (["2024-01-25,2024-02-29"], 1),
        (["2024-01-01,2024-01-31"], 0),
        (["2024-01-01,2024-01-24 23:59:59", "2024-01-25,"], 0),
        ([","], 0),
    ],
)
def test_a_clearance_overrules_only_the_activity_that_it_covers(tmp_path, cleared, label):
    files = {
        "january": ["a,1,2024-02-05,2024-01-01,2024-01-31"],
        "later": [f"a,0,2024-03-05,{dates}" for dates in cleared],
    }
    payments = ["p,2024-01-20,a,x,5", "q,2024-02-10,a,x,5"]
    source = source_of(tmp_path, payments, files, listed=DATES, unit="account")
    assert labels_of(source) == {"a@2024-01-18": label}


def test_a_confirmed_report_keeps_its_typology(tmp_path):
    files = {"a": ["p,1,3,,cycle", "p,1,5,,"]}
    source = source_of(tmp_path, ["p,1,a,b,5"], files, listed={"typology": "to"})
    tables = read_source(source)
    data = kind_of(CaseRecipe.settle(tables, source, CaseSettings())).build(tables, linked=False)
    assert kind_of(data.recipe).labels(tables, data.cases, data.ledger)["typology"].to_list() == [
        "cycle"
    ]


PAYMENTS = ["p,1,a,x,5", "q,40,a,x,5"]


@pytest.mark.parametrize(
    ("listed", "first", "added", "cases"),
    [
        (DATES, "a,1,,,", "a,0,50,30,59", ["a@0", "a@30"]),
        ({}, "a,1,,,", "a,0,50,30,59", ["a"]),
        ({"of": "payment"}, "p,,,,", "p,1,,,", ["a@0", "a@30"]),
    ],
)
def test_a_verdict_changes_no_case(tmp_path, listed, first, added, cases):
    for files in ({"old": [first]}, {"new": [added]}):
        source = source_of(tmp_path, PAYMENTS, files, listed=listed, unit="account")
        assert list(labels_of(source)) == cases


def test_ids_of_the_other_kind_are_refused_unless_their_column_says_so(tmp_path):
    source = source_of(tmp_path, PAYMENTS, {"a": ["p,1,,,"]}, unit="account")
    with pytest.raises(UserError, match=r"Set `labels\.of: payment`"):
        read_source(source)
    named = {"path": write(tmp_path / "named.csv", "Payment ID,label,known", "p,1,")}
    source = source_of(tmp_path, PAYMENTS, {}, listed=named | {"id": "payment_id"}, unit="account")
    assert labels_of(source) == {"a@0": 1, "a@30": None}
