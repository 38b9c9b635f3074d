"""Forgetting by hand, and retention."""

import polars as pl
import pytest

from aml_pipeline.admission.start import start_run
from aml_pipeline.engine.activity import at_work
from aml_pipeline.errors import UserError
from aml_pipeline_tests.ledger.books import at, ids_of, payments_of


def stored_text(book):
    """Every cell of every file that the ledgers have on disk, in any version."""
    files = (book.home.state / "ledgers").rglob("*.parquet")
    return "".join(pl.read_parquet(path, hive_partitioning=False).write_csv() for path in files)


def test_nothing_is_deleted_unasked_or_under_a_run(book):
    book.deliver("day1.csv", payments_of(1))
    assert "--yes" in book.aml("forget", "--file", "day1.csv").stderr
    assert "no such file" in book.aml("forget", "--file", "day9.csv", "--yes").stderr
    assert "no such file" in book.aml("forget", "--gone", "--yes").stderr
    assert "Say what" in book.aml("forget", "--yes").stderr
    with at_work(book.home):
        assert "in progress" in book.aml("forget", "--all", "--yes").stderr
    assert len(book.payments()) == 10


def test_a_forgotten_file_gives_way_to_what_it_corrected_and_stays_out(book):
    book.deliver("day1.csv", payments_of(1))
    book.deliver("fix.csv", [f"p1-4,{at(20)},a5,b4,14.5", *payments_of(21)])
    assert book.aml("forget", "--file", "fix.csv", "--yes").returncode == 0
    book.configure(external_accounts=["a1"]).admit()
    assert book.ids() == ids_of(payments_of(1))
    assert "fix.csv" not in stored_text(book)
    book.deliver("fix.csv", payments_of(21))
    assert len(book.payments()) == 20


def test_only_the_rows_whose_file_is_gone_go_with_gone(book):
    for day in (1, 2):
        book.deliver("today.csv", payments_of(day))
    book.aml("forget", "--gone", "--yes")
    assert book.ids() == ids_of(payments_of(2))


def test_forgotten_held_rows_do_not_return_with_their_file(book):
    rows = [*payments_of(1), f"far,{at(400)},a,b,5"]
    book.deliver("day1.csv", payments_of(1))
    book.deliver("day1.csv", rows)
    book.aml("forget", "--held", "--yes")
    book.deliver("day1.csv", rows + payments_of(2))
    assert (book.held(), len(book.payments())) == ([], 20)


def test_a_forgotten_person_leaves_every_version_but_their_later_payments_count(book):
    theirs = [f"s1,{at(1)},Secret,b,5", f"s2,{at(1, 3)},a,Secret,5", f"s3,{at(1)},Secret,b,1,2"]
    book.deliver("day1.csv", payments_of(1) + theirs)
    book.configure(ids=False).deliver("day2.csv", payments_of(2))
    assert "Secret" in stored_text(book)
    assert "No payment" in book.aml("forget", "--account", "Secrett", "--yes").stderr
    assert "Forgot 2 payments" in book.aml("forget", "--account", "Secret", "--yes").stdout
    assert "Secret" not in stored_text(book)
    book.configure(time_zone="Etc/UTC").deliver("day3.csv", [f"s4,{at(3)},Secret,b,5"])
    assert book.ids() == sorted([*ids_of(payments_of(1), payments_of(2)), "s4"])


def test_retention_counts_back_from_the_latest_sound_payment(book):
    book.configure(retention="3d")
    for day in range(6):
        book.deliver(f"day{day}.csv", payments_of(day))
    book.deliver("typo.csv", [f"far,{at(4000)},a,b,5"])
    book.deliver("day0.csv", payments_of(0)[::-1])
    ahead = [f"ahead,{at(60)},a,b,5"]
    book.deliver("month.csv", ahead)
    assert book.ids() == ids_of(*map(payments_of, range(2, 6)), ahead)
    with pytest.raises(UserError, match="for good"):
        start_run(book.home, "bank", overrides={"retention": "1d"})
