"""An admission that is killed leaves the old ledger or the new one, and the next one ends it."""

import random
import shutil
import signal
from collections import Counter

import polars as pl
import pytest

from aml_pipeline import load
from aml_pipeline.model.archive import Archive
from aml_pipeline_tests.forks import forked
from aml_pipeline_tests.ledger.books import Book, payments_of
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.runs import aml, environment, score_new

pytestmark = pytest.mark.slow

KILLS = 20
BEFORE_COMMIT = ["reading", "scratch", "index", "aside", "payments", "versions", "committing"]
AFTER_COMMIT = ["committed", "sweeping"]


def admit_apart(home, *last_step, **variables):
    """The status, and how many steps of each stage it came to."""
    module = "aml_pipeline_tests.ledger.doomed"
    with forked(module, last_step, environment(home) | variables) as fork:
        done = fork.finish()
    lines = (line.split() for line in done.stdout.splitlines() if line.startswith("step "))
    return done.returncode, Counter(stage for _, stage in lines)


def kill_points(steps):
    """One in every stage and the rest anywhere, in a seeded order."""
    rng = random.Random(0)
    points = [(stage, rng.randint(1, count)) for stage, count in steps.items()]
    every = [(stage, number + 1) for stage, count in steps.items() for number in range(count)]
    points += rng.sample([point for point in every if point not in points], KILLS - len(points))
    return rng.sample(points, KILLS)


def with_amount(rows, amount):
    return [f"{row.rpartition(',')[0]},{amount}" for row in rows]


def amounts_of(*row_lists):
    """A later row stands in place of an earlier one with its id."""
    cells = (row.split(",") for rows in row_lists for row in rows)
    return sorted({first: float(last) for first, *_, last in cells}.items())


def assert_holds(book, expected):
    for table in (book.payments(), book.delta_table()):
        assert sorted(table.select("id", "amount").rows()) == expected


def stored_files(home):
    """How many files each folder of the ledger has."""
    paths = (path for path in home.state.glob("ledgers/bank/*/**/*") if path.is_file())
    return Counter(path.parent.relative_to(home.state) for path in paths)


def test_twenty_kills_lose_and_double_nothing(tmp_path):
    start = Book(tmp_path / "start")
    days = [payments_of(day) for day in range(6)]
    for day in range(4):
        start.write(f"day{day}.csv", days[day])
    start.admit()
    old = amounts_of(*days[:4])
    days[1] = with_amount(days[1][:3], 1.25) + days[1][3:5] + days[1][6:]
    corrections = with_amount([*days[0][:2], days[3][4]], 2.75)
    for day in (1, 4, 5):
        start.write(f"day{day}.csv", days[day])
    start.write("fixes.csv", corrections)
    new = amounts_of(*days, corrections)

    def copy(name):
        return Book(shutil.copytree(start.folder, tmp_path / name))

    unharmed = copy("unharmed")
    status, steps = admit_apart(unharmed.home, SMALL_PAGES="1")
    assert (status, set(steps)) == (0, {*BEFORE_COMMIT, *AFTER_COMMIT})
    assert_holds(unharmed, new)

    def finish(book):
        assert admit_apart(book.home, SMALL_PAGES="1")[0] == 0
        assert_holds(book, new)
        assert (book.ledger.number, book.held()) == (1, [])
        assert stored_files(book.home) == stored_files(unharmed.home)

    # Until a commit, each process also meets what the killed ones before it have left.
    book = copy("killed")
    for stage, number in kill_points(steps):
        status, taken = admit_apart(book.home, stage, number, SMALL_PAGES="1")
        assert (status, taken[stage]) == (-signal.SIGKILL, number)
        assert_holds(book, new if stage in AFTER_COMMIT else old)
        if stage in AFTER_COMMIT:
            finish(book)
            book = copy(f"after {stage} {number}")
    finish(book)


def test_kills_while_a_released_home_gets_its_ledger_issue_nothing_again(tmp_path):
    home = released_home(tmp_path)

    def records():
        files = (path for path in home.state.glob("records/bank/*/*/**/*") if path.is_file())
        return {path: path.read_bytes() for path in files}

    before, issued = records(), len(Archive(home, "bank").scores.all())
    for stage in ("reading", "payments", "versions", "committing", "committed"):
        assert admit_apart(home, stage, 1)[0] == -signal.SIGKILL
    aml(home, "admit", "bank", check=True)
    assert records() == before
    [table] = home.state.glob("ledgers/bank/*/payments")
    history = pl.read_csv(tmp_path / "days/history.csv")
    assert sorted(pl.read_delta(str(table))["id"]) == sorted(history["payment_id"])
    assert len(list(table.rglob("*.parquet"))) == len(list(table.glob("since=*")))
    assert not table.with_name("scratch").exists()

    night = pl.read_csv(shutil.copy(tmp_path / "next_day.csv", tmp_path / "days"))
    period = night["time"][0][:10]
    assert score_new(home)["arrivals"]["pending"] == [period]
    assert len(Archive(home, "bank").scores.all()) == issued + 1
    scores = load("bank", "scores", home.settings_file).filter(period=period).collect()
    assert sorted(scores["case_id"]) == sorted(night["payment_id"])
