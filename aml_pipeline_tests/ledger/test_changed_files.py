"""What stays when files change or go, and when the settings do."""

import os
import shutil
import sqlite3
import zipfile
from contextlib import closing

import polars as pl
import pytest

from aml_pipeline.admission.readings import shelf_of
from aml_pipeline.admission.start import start_run
from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.errors import UserError
from aml_pipeline.governance.prune import prune
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline_tests.ledger.books import Book, at, ids_of, payments_of

WITH_AND_WITHOUT_IDS = pytest.mark.parametrize("ids", [True, False], ids=["given", "made"])


def total(*row_lists):
    return sorted(float(row.rpartition(",")[2]) for rows in row_lists for row in rows)


def test_payments_outlast_their_files_and_the_run_says_so(book):
    book.deliver("day1.csv", payments_of(1))
    book.remove("day1.csv")
    book.write("day2.csv", payments_of(2))
    done = book.aml("admit")
    assert (done.returncode, book.ids()) == (0, ids_of(payments_of(1), payments_of(2)))
    assert "keeps 10 payments" in done.stderr
    assert "aml forget bank --gone" in done.stderr


def test_nothing_unchanged_is_hashed_or_parsed_again(book, monkeypatch):
    first = book.deliver("day1.csv", payments_of(1))
    os.utime(book.folder / "in" / "day1.csv")
    touched = book.admit()
    assert (touched.files_read, touched.ledger.digest) == (0, first.ledger.digest)
    monkeypatch.delattr("aml_pipeline.ledger.listing.source_file_digest")
    assert book.admit().ledger.number == touched.ledger.number


@WITH_AND_WITHOUT_IDS
def test_a_mended_file_replaces_its_own_rows(book, ids):
    book.configure(ids).write("day2.csv", payments_of(2))
    rows = payments_of(1)
    book.deliver("day1.csv", rows)
    for mended in ([row + "1" for row in rows], [*rows[:3], *rows[5:]], rows[::3]):
        book.deliver("day1.csv", mended)
        assert sorted(book.payments()["amount"]) == total(mended, payments_of(2))


@WITH_AND_WITHOUT_IDS
def test_a_file_that_is_overwritten_each_night_loses_nothing_to_a_late_row(book, ids):
    book.configure(ids)
    late = [[], [], [f"l1,{at(1, 8)},c,d,7"], [f"l2,{at(0, 1)},c,d,8", payments_of(1)[4]]]
    for day, more in enumerate(late):
        book.deliver("today.csv", payments_of(day) + more)
    expected = total(*map(payments_of, range(4)), late[2], late[3][:1])
    assert sorted(book.payments()["amount"]) == expected


@WITH_AND_WITHOUT_IDS
def test_a_rolling_export_speaks_for_its_span_and_leaves_the_rest(book, ids):
    book.configure(ids).deliver("week.csv", payments_of(0) + payments_of(1) + payments_of(2))
    without_one = payments_of(1)[:4] + payments_of(1)[5:]
    book.deliver("week.csv", without_one + payments_of(2) + payments_of(3))
    expected = total(payments_of(0), without_one, payments_of(2), payments_of(3))
    assert sorted(book.payments()["amount"]) == expected


def test_a_payment_stands_while_any_file_has_it(book):
    rows, moved = payments_of(1), f"p1-4,{at(9)},a5,b4,14.5"
    book.deliver("a.csv", rows)
    book.deliver("b.csv", [*payments_of(8), moved, *payments_of(10)])
    assert book.payments().filter(id="p1-4")["file"].to_list() == ["b.csv"]
    book.deliver("a.csv", rows[::-1])
    assert book.payments().filter(id="p1-4")["file"].to_list() == ["b.csv"]
    book.deliver("b.csv", payments_of(8) + payments_of(10))
    assert book.payments().filter(id="p1-4")["file"].to_list() == ["a.csv"]


def test_a_correction_overrules_a_file_that_is_gone_whatever_its_name(book):
    book.deliver("day1.csv", payments_of(1))
    book.remove("day1.csv")
    book.deliver("corrections.csv", [payments_of(1)[2] + "9"])
    assert book.amounts()["p1-2"] == 12.59


@WITH_AND_WITHOUT_IDS
def test_a_delta_table_takes_back_what_it_deletes_but_not_what_ages_out(book, ids):
    from deltalake import DeltaTable

    table, late = book.configure(ids).folder / "in", [f"late,{at(0)},c,d,7"]
    for day in range(4):
        rows = pl.read_csv(book.write("../day.csv", payments_of(day) + late * (day == 3)))
        rows.with_columns(day=day).write_delta(
            table, mode="append", delta_write_options={"partition_by": "day"}
        )
    book.admit()
    table.rename(book.folder / "away")  # as when a mount is lost for a night
    book.admit()
    (book.folder / "away").rename(table)
    DeltaTable(table).delete("day = 0 or day = 2 or id = 'p3-9'")
    book.admit()
    expected = total(payments_of(0), payments_of(1), payments_of(3)[:9], late)
    assert sorted(book.payments()["amount"]) == expected


@pytest.mark.parametrize("looks_between", [False, True])
def test_a_job_that_is_run_again_replaces_its_parts(book, looks_between):
    rows = payments_of(1)
    book.configure(ids=False).write("part.0.csv", rows[:6])
    book.deliver("part.1.csv", rows[5:])
    assert sorted(book.payments()["amount"]) == total(rows, rows[5:6])
    shutil.rmtree(book.folder / "in")
    if looks_between:
        book.admit()
    mended = [*rows[:7], rows[7] + "1", *rows[8:]]
    book.deliver("part.0.csv", mended)
    assert sorted(book.payments()["amount"]) == total(mended)


def test_a_part_that_is_archived_as_another_comes_stays(book):
    book.deliver("part-00000.csv", payments_of(1))
    book.remove("part-00000.csv")
    book.deliver("part-00001.csv", [f"x{row}1" for row in payments_of(1)])
    assert len(book.payments()) == 20


@WITH_AND_WITHOUT_IDS
def test_a_late_row_that_stays_in_a_rolling_export_takes_no_day_back(book, ids):
    book.configure(ids)
    late = [f"late,{at(0, 23)},c,d,7"]
    for day in range(2, 7):
        window = [row for back in range(3) for row in payments_of(day - back)]
        book.deliver("last3.csv", window + (late if day > 3 else []))
    assert sorted(book.payments()["amount"]) == total(*map(payments_of, range(7)), late)


def test_a_night_of_corrections_alone_takes_nothing_back(book):
    rows = [*payments_of(1), f"far,{at(400)},a,b,5"]
    book.deliver("today.csv", payments_of(0))
    book.deliver("today.csv", rows)
    book.deliver("today.csv", [rows[0] + "1", rows[9] + "1"])
    assert (book.ids(), len(book.held())) == (ids_of(payments_of(0), payments_of(1)), 1)


@WITH_AND_WITHOUT_IDS
def test_a_day_can_be_taken_out_of_the_middle_of_a_renamed_file(book, ids):
    book.configure(ids).deliver("a.csv", payments_of(0) + payments_of(1) + payments_of(2))
    (book.folder / "in/a.csv").rename(book.folder / "in/b.csv")
    assert book.admit().files_read == 0
    book.deliver("b.csv", payments_of(0) + payments_of(2))
    assert sorted(book.payments()["amount"]) == total(payments_of(0), payments_of(2))


def test_a_file_that_comes_back_is_read_under_todays_settings(book):
    rows = [f"p{day},{day}/03/2024,a,b,5" for day in range(1, 4)]
    book.configure(date_order="month_first").deliver("a.csv", rows)
    book.remove("a.csv")
    book.configure(date_order="day_first").admit()
    book.deliver("a.csv", rows)
    assert book.ledger.clock.write(book.ledger.contents.span[0]) == "2024-03-01"
    book.remove("a.csv")
    book.admit()
    book.aml("forget", "--gone", "--yes")
    assert book.deliver("a.csv", rows).rows_read == 3


def test_a_setting_that_reads_nothing_takes_nothing_back(book):
    book.deliver("today.csv", payments_of(1))
    book.configure(date_format="%y%m%d").admit()
    assert (len(book.payments()), list(book.failed())) == (10, ["readable_rows"])
    book.configure().admit()
    assert (len(book.payments()), book.held()) == (10, [])


def test_naming_the_decimal_mark_mends_what_was_read_without_it(book):
    book.deliver("a.csv", [f"p,{at(0)},a,b,1.234"])
    book.configure(decimal_mark=",").admit()
    assert book.amounts() == {"p": 1234}


def test_rows_stay_while_their_replacement_in_a_zip_is_held(book):
    def pack(second):
        first = book.write("../a.csv", payments_of(0) + payments_of(2))
        (book.folder / "in").mkdir(exist_ok=True)
        with zipfile.ZipFile(book.folder / "in/all.zip", "w") as archive:
            archive.write(first, "a.csv")
            archive.writestr("b.csv", second)
        book.admit()

    pack(book.write("../b.csv", payments_of(1)).read_text())
    pack("id,time\n")
    assert (len(book.payments()), list(book.failed())) == (30, ["readable_files"])


def test_archived_payments_are_missed_even_where_their_day_has_others(book):
    book.write("cards.csv", payments_of(0))
    book.deliver("wires.csv", ["w" + row + "1" for row in payments_of(0)])
    book.remove("wires.csv")
    book.write("next.csv", payments_of(1) + payments_of(2))
    with pytest.raises(UserError, match=r"wires\.csv"):
        book.configure(ids=False).admit()


@pytest.mark.parametrize("damage", ["lost", "garbled"])
def test_a_damaged_log_is_named_and_nothing_is_swept(book, damage):
    log = book.deliver("day1.csv", payments_of(1)).ledger.folder.table / "_delta_log"
    shutil.rmtree(log) if damage == "lost" else next(log.glob("*.json")).write_text("{")
    with pytest.raises(CorruptOutputError, match="backup"):
        book.deliver("day2.csv", payments_of(2))
    assert list(log.parent.glob("since=*/*.parquet"))


def test_another_spelling_reads_the_present_files_again(book):
    rows = [f"p{day},{day}/03/2024,a,b,5" for day in range(1, 9)]
    book.configure(date_order="month_first").deliver("a.csv", rows)
    book.configure(date_order="day_first").admit()
    assert list(map(book.ledger.clock.write, book.ledger.contents.span)) == [
        "2024-03-01",
        "2024-03-08",
    ]
    assert len(book.payments()) == 8


def test_another_mapping_asks_before_it_leaves_payments_behind(book):
    book.write("day1.csv", payments_of(1))
    book.deliver("day2.csv", payments_of(2))
    assert len(book.configure(time_zone="Asia/Tokyo").admit().ledger.payments().collect()) == 20
    book.remove("day1.csv")
    with pytest.raises(UserError, match=r"columns.*10 payments.*day1\.csv.*--anew"):
        book.configure(ids=False).admit()
    assert book.aml("admit", "--anew").returncode == 0
    assert len(book.admit().ledger.payments().collect()) == 10
    assert len(book.configure().admit().ledger.payments().collect()) == 20


def test_a_ledger_that_missed_a_night_is_not_taken_up_again_in_silence(book):
    book.deliver("day1.csv", payments_of(1))
    book.configure(ids=False).deliver("day2.csv", payments_of(2))
    book.remove("day2.csv")
    with pytest.raises(UserError, match=r"day2\.csv"):
        book.configure().admit()


def test_files_that_moved_with_their_path_are_no_loss(book):
    book.deliver("day1.csv", payments_of(1))
    (book.folder / "in").rename(book.folder / "elsewhere")
    assert book.configure(path="elsewhere").admit().rows_read == 10


def test_a_moved_home_keeps_its_ledger(book, tmp_path_factory):
    book.deliver("day1.csv", payments_of(1))
    book.deliver("day2.csv", payments_of(2))
    book.remove("day1.csv")
    moved = Book(shutil.copytree(book.folder, tmp_path_factory.mktemp("new") / "home [1]"))
    assert moved.deliver("day3.csv", payments_of(3)).files_read == 1
    assert moved.ids() == ids_of(*map(payments_of, (1, 2, 3)))


def test_an_earlier_version_can_be_read_and_a_damaged_page_is_named(book):
    first = book.deliver("day1.csv", payments_of(1)).ledger
    book.deliver("day1.csv", [row + "1" for row in payments_of(1)])
    then = LedgerVersion.open(first.folder.path, first.number).payments().collect()
    assert sorted(then["amount"]) == total(payments_of(1))
    assert sorted(pl.read_delta(str(first.folder.table), version=0)["amount"]) == total(
        payments_of(1)
    )
    (book.ledger.folder.path / book.ledger.contents.pages[0].payments_file).write_bytes(b"PAR1")
    with pytest.raises(CorruptOutputError, match="damaged"):
        book.payments()
    assert book.aml("forget", "--all", "--yes").returncode == 0
    assert book.admit().rows_read == 10


def test_labels_whose_file_is_gone_follow_todays_settings(book):
    def labels(**settings):
        book.configure(**settings).admit()
        tables = book.label_tables()
        return dict(tables["labels"].select("id", "label").rows()), set(tables["doubtful"]["id"])

    book.write("old.csv", [f"{n},{at(0)},a,b,5,{n},1" for n in ("0", "1", "filed")], ",sar,other")
    book.write("new.csv", [f"q,{at(1)},a,b,5,0,0"], ",sar,other")
    sar = {"columns": {"label": "sar"}}
    assert labels(**sar) == ({"0": 0, "1": 1, "q": 0}, {"filed"})
    book.remove("old.csv")
    meanings = {"illicit_values": ["filed"], "unknown_values": ["0"]}
    assert labels(**sar, **meanings) == ({"1": 1, "filed": 1}, set())
    assert labels(columns={"label": "other"}) == ({"q": 0}, {"0", "1", "filed"})
    assert labels() == ({}, set())


def test_an_experiments_ledger_holds_up_no_night_and_is_pruned(book):
    book.configure(retention="3d").deliver("today.csv", payments_of(0))
    start_run(book.home, "bank", overrides={"columns.id": None})
    for day in range(1, 6):
        book.deliver("today.csv", payments_of(day))
    assert len(shelf_of(book.run).all()) == 2
    prune(book.home, dry_run=False)
    assert [ledger.name for ledger in shelf_of(book.run).all()] == [book.ledger.name]


def test_a_ledger_with_payments_that_no_other_has_is_never_pruned(book):
    for day in (1, 2):
        book.deliver("today.csv", payments_of(day))
    book.configure(ids=False).aml("admit", "--anew")
    prune(book.home, dry_run=False)
    assert len(shelf_of(book.run).all()) == 2


@WITH_AND_WITHOUT_IDS
def test_rows_dated_ahead_and_behind_take_no_night_back(book, ids):
    ahead, late = [f"f{day},{at(day, 2)},c,d,7" for day in (2, 15)], [f"late,{at(0)},c,d,8"]
    book.configure(ids).deliver("today.csv", payments_of(1) + ahead)
    book.deliver("today.csv", payments_of(2) + late)
    assert sorted(book.payments()["amount"]) == total(payments_of(1), payments_of(2), ahead, late)


def test_a_second_delivery_of_a_day_with_other_ids_adds_to_the_first(book):
    book.deliver("today.csv", payments_of(1))
    book.deliver("today.csv", [f"x{row}1" for row in payments_of(1)])
    assert len(book.payments()) == 20


def test_a_row_that_a_mend_leaves_outside_its_span_is_named(book):
    book.deliver("day 1.csv", payments_of(0))
    book.deliver("day 1.csv", payments_of(1))
    book.write("day 1.csv", payments_of(1)[:-1])
    advice = book.aml("admit").stderr.partition("run: aml forget bank ")[2].splitlines()[0]
    book.aml("forget", *advice.split(), "--yes")
    assert book.ids() == ids_of(payments_of(0), payments_of(1)[:-1])


def test_a_watermark_waits_for_an_unreadable_row(book):
    def execute(statement):
        with closing(sqlite3.connect(book.folder / "bank.db")) as database, database:
            database.execute(statement)

    query = {"url": "sqlite:///bank.db", "query": "select * from paid", "watermark": "load"}
    book.configure(path=None, sql=query)
    execute('create table paid (id, time, "from", "to", amount, load)')
    for number, amount in enumerate(["5", "'much'", "7"]):
        execute(
            f"insert into paid values ('p{number}', '{at(number)}', 'a', 'b', {amount}, {number})"
        )
        book.admit()
    assert (book.amounts(), len(book.held())) == ({"p0": 5, "p2": 7}, 1)
    execute("update paid set amount = 6 where id = 'p1'")
    book.admit()
    assert (book.amounts(), book.held()) == ({"p0": 5, "p1": 6, "p2": 7}, [])
    assert book.admit().rows_read == 1
    execute("update paid set load = '9'")
    book.aml("forget", "--all", "--yes")
    with pytest.raises(UserError, match="'10' sorts before '9'"):
        book.admit()


@WITH_AND_WITHOUT_IDS
@pytest.mark.parametrize("name", ["day1.csv", "week1.csv"])
def test_a_file_that_was_rotated_away_can_be_mended(book, ids, name):
    rows = payments_of(1)
    book.configure(ids).deliver("today.csv", rows)
    (book.folder / "in/today.csv").rename(book.folder / "in" / name)
    assert book.deliver("today.csv", payments_of(2)).files_read == 1
    mended = [*rows[:3], rows[4] + "1", *rows[5:]]
    book.deliver(name, mended)
    assert sorted(book.payments()["amount"]) == total(mended, payments_of(2))


def test_the_correction_of_one_late_row_takes_no_other_back(book):
    late = [f"l{hour},{at(0, hour)},c,d,7" for hour in (1, 5)]
    book.deliver("today.csv", payments_of(1) + late)
    book.deliver("today.csv", [*payments_of(2), late[0] + "1"])
    assert book.ids() == ids_of(payments_of(1), payments_of(2), late)


def test_late_rows_with_bare_dates_and_no_ids_take_no_night_back(book):
    nights = [
        ["x,2024-03-01,a,b,1", "x,2024-03-01,b,c,2"],
        ["x,2024-03-01,d,e,3", "x,2024-03-02,a,b,4"],
    ]
    for rows in nights:
        book.configure(ids=False).deliver("today.csv", rows)
    assert sorted(book.payments()["amount"]) == [1, 2, 3, 4]


def test_a_mend_on_a_quiet_day_applies(book):
    def window(*days, mended=None):
        return [f"x,{at(day)},a,b,{day}{'.5' * (day == mended)}" for day in days]

    book.configure(ids=False).deliver("last.csv", window(0, 1, 2, 3))
    book.deliver("last.csv", window(1, 2, 3, 4, mended=3))
    assert sorted(book.payments()["amount"]) == [0, 1, 2, 3.5, 4]
    book.deliver("all.csv", payments_of(9) + window(10, 11, 12))
    book.deliver("all.csv", payments_of(9) + window(10, 12))
    book.deliver("all.csv", payments_of(9) + window(10, 13))
    assert {10, 11, 12, 13} & set(book.payments()["amount"]) == {10, 13}
