"""What is implausible is held and named, while the sound rows go on."""

import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline_tests.ledger.books import at, ids_of, payments_of


@pytest.fixture
def book(book):
    book.write("day0.csv", payments_of(0))
    book.deliver("day1.csv", payments_of(1))
    return book


def in_year(rows, year):
    return [row.replace(",2024-", f",{year}-") for row in rows]


@pytest.mark.parametrize("year", [1900, 2023, 2025, 9999])
def test_a_mistyped_year_changes_nothing_until_it_is_mended(book, year):
    rows, span = payments_of(2), book.deliver("day2.csv", payments_of(2)[1:]).ledger.contents.span
    book.write("day2.csv", in_year(rows[:1], year) + rows[1:])
    done = book.aml("admit")
    assert done.returncode == 2
    assert f"day2.csv, line 2: the time {year}-03-03" in done.stderr
    assert (book.ledger.contents.span, len(book.payments())) == (span, 29)
    assert book.aml("admit").returncode == 2
    book.write("day2.csv", rows)
    assert (book.aml("admit").returncode, book.held(), len(book.payments())) == (0, [], 30)


def test_a_stray_row_among_the_first_files_is_held_too(book):
    book.aml("forget", "--all", "--yes")
    book.deliver("day2.csv", in_year(payments_of(2)[:1], 2042) + payments_of(2)[1:])
    assert book.held() == [("plausible_dates", "day2.csv", 2)]
    book.aml("forget", "--all", "--yes")
    book.deliver("day2.csv", in_year(payments_of(2), 1900))
    assert len(book.held()) == 10
    book.aml("admit", "--held")
    book.deliver("day3.csv", in_year(payments_of(3)[:1], 2014))
    assert book.held() == [("plausible_dates", "day3.csv", 2)]


def test_late_rows_back_fills_and_catch_ups_are_ordinary(book):
    days = [*range(-200, 0, 50), *range(60, 400, 60)]
    book.deliver("more.csv", [f"m{day},{at(day)},a,b,5" for day in days])
    assert (book.held(), len(book.payments())) == ([], 20 + len(days))


def test_a_stray_file_stays_held_as_the_ledger_nears_it_and_can_be_admitted(book):
    book.deliver("later.csv", payments_of(150))
    book.deliver("day80.csv", payments_of(80))
    assert len(book.held()) == 10
    assert book.aml("admit", "--rule", "same_accounts").returncode == 2
    assert book.aml("admit", "--file", "later*").returncode == 0
    assert (book.held(), len(book.payments())) == ([], 40)


def test_a_later_file_may_correct_a_held_row(book):
    book.deliver("day2.csv", in_year(payments_of(2)[:1], 2042) + payments_of(2)[1:])
    book.deliver("fix.csv", payments_of(2)[:1])
    assert (book.held(), len(book.payments())) == ([], 30)


def test_held_rows_outlast_their_file_but_then_fail_nothing(book):
    book.deliver("later.csv", payments_of(150))
    book.remove("later.csv")
    assert book.aml("admit").returncode == 0
    assert "such as later.csv: 10" in book.aml("held").stdout
    assert (book.aml("admit", "--held").returncode, len(book.payments())) == (0, 30)


def test_reused_ids_take_no_payment_away(book):
    before = book.amounts()
    reused = [row.replace("p30-", "p0-") for row in payments_of(30)]
    # A standing order is alike in all but its time, and is still no correction here.
    reused[3] = f"p0-3,{at(30, 3)},a3,b0,03.5"
    book.deliver("day30.csv", [*reused, f"new,{at(30)},a,b,1"])
    assert book.amounts() == before | {"new": 1}
    assert (
        "day30.csv, line 2: id 'p0-0' belongs to another payment, which came on line 2 of day0.csv"
        in (book.failed()["no_reused_ids"])
    )
    book.deliver("day0.csv", payments_of(0)[::-1])
    assert book.amounts() == before | {"new": 1}
    assert book.aml("admit", "--held").returncode == 0
    book.deliver("day30.csv", [f"new,{at(30)},a,b,1", *reused])
    assert (len(book.amounts()), len(book.payments()), book.held()) == (31, 31, [])


def test_two_payments_with_one_id_in_a_file_are_both_held(book):
    book.deliver("day2.csv", [*payments_of(2), f"p2-0,{at(2, 11)},c,d,1"])
    assert book.held() == [("unique_ids", "day2.csv", line) for line in (2, 12)]


def test_an_account_in_another_case_is_held(book):
    book.deliver("day2.csv", [f"x,{at(2)},A1,b1,5", f"y,{at(2)},a1,NEW,5"])
    assert "day2.csv, line 2" in book.failed()["same_accounts"]
    assert "'A1'" in book.failed()["same_accounts"]
    assert book.ids() == sorted([*ids_of(payments_of(0), payments_of(1)), "y"])
    book.aml("admit", "--held")
    book.deliver("day3.csv", [f"z,{at(3)},A1,b1,5"])
    assert (book.held(), len(book.payments())) == ([], 23)


def dated(name, *dates):
    return [f"{name}{number},{date},a,b,5" for number, date in enumerate(dates)]


def days_of(book, name):
    times = book.payments().filter(pl.col("id").str.starts_with(name))["time"]
    return set(map(book.ledger.clock.write, times))


def test_the_order_of_day_and_month_is_settled_once(book):
    book.deliver("day2.csv", dated("q", "27/02/2024", "28/02/2024"))
    book.deliver("day3.csv", dated("r", *["01/03/2024"] * 20, "01/30/2024"))
    assert (days_of(book, "r"), book.held()) == (
        {"2024-03-01"},
        [("readable_rows", "day3.csv", 22)],
    )
    book.remove("day3.csv")
    book.deliver("day4.csv", dated("s", "03/12/2024", "03/13/2024"))
    assert days_of(book, "s") == set()
    assert "month_first" in book.failed()["same_conventions"]
    assert book.aml("admit", "--rule", "same_conventions").returncode == 0
    assert days_of(book, "s") == {"2024-03-12", "2024-03-13"}
    book.deliver("day5.csv", dated("t", "03/04/2024"))
    assert "date_order" in book.failed()["readable_files"]
    book.configure(date_order="day_first").admit()
    assert days_of(book, "t") == {"2024-04-03"}
    assert days_of(book, "s") == {"2024-03-12", "2024-03-13"}


def test_a_typo_among_the_first_files_does_not_settle_the_order(book):
    book.aml("forget", "--all", "--yes")
    book.write("a.csv", dated("r", *["01/03/2024"] * 20, "01/30/2024"))
    book.deliver("b.csv", dated("q", *(f"{day}/02/2024" for day in range(20, 29))))
    assert (days_of(book, "r"), book.held()) == ({"2024-03-01"}, [("readable_rows", "a.csv", 22)])


def test_numbers_follow_the_convention_unless_their_file_proves_another(book):
    book.deliver(
        "day2.csv", [f'q{n},{at(2)},a,b,"1,25{n}"' for n in range(2)] + [f'q,{at(2)},a,b,"2,5"']
    )
    assert (book.amounts()["q0"], book.held()) == (1250, [("readable_rows", "day2.csv", 4)])
    book.deliver(
        "day2.csv", [f'q{n},{at(2)},a,b,"1,2{n}"' for n in range(2)] + [f'q,{at(2)},a,b,"2,500"']
    )
    assert (book.amounts()["q"], book.held()) == (2.5, [])


def test_an_attribute_keeps_its_kind(book):
    book.aml("forget", "--all", "--yes")
    book.remove("day0.csv")
    book.configure(attributes=["fee"]).deliver(
        "day1.csv", [r + ",1" for r in payments_of(1)], ",fee"
    )
    book.deliver("day2.csv", [row + ",none yet" for row in payments_of(2)], ",fee")
    assert "fee is 'none yet'" in book.failed()["readable_rows"]
    assert book.payments()["attribute:fee"].to_list() == [1.0] * 10
    book.remove("day2.csv")
    book.configure(attributes=["fee"], text_attributes=["fee"]).admit()
    assert book.payments()["attribute:fee"].to_list() == ["1"] * 10 + ["none yet"] * 10


def test_a_file_that_cannot_be_read_takes_nothing_back_and_holds_up_no_other(book):
    (book.folder / "in" / "day1.csv").write_text("id,time\n")
    (book.folder / "in" / "cut.parquet").write_bytes(b"PAR1\x15")
    book.deliver("day2.csv", payments_of(2))
    assert (len(book.payments()), len(book.held())) == (30, 2)
    assert "no column 'from'" in book.failed()["readable_files"]
    book.aml("forget", "--all", "--yes")
    with pytest.raises(UserError, match="not a whole Parquet file"):
        book.admit()


def test_the_list_of_held_rows_keeps_text_as_text(book):
    book.deliver("day2.csv", [f"=1+1,{at(400)},a,b,5", f"q,{at(2)},a,b,much"])
    assert book.aml("held", "--out", book.folder / "held.csv").returncode == 0
    listed = pl.read_csv(book.folder / "held.csv").select("rule", "line", "id").rows()
    assert listed == [("plausible_dates", 2, "'=1+1"), ("readable_rows", 3, None)]


def test_a_held_file_stays_listed_when_the_next_night_overwrites_it(book):
    today = book.write("today.csv", payments_of(2))
    book.admit()
    for rows, still_held in [(payments_of(2) + payments_of(3), 0), (payments_of(5), 1)]:
        today.write_text("id,time\n")
        book.admit()
        assert (
            len(book.deliver("other.csv", payments_of(still_held + 7)).ledger.faulty_batches()) == 1
        )
        book.deliver("today.csv", rows)
        assert (len(book.held()), book.failed()) == (still_held, {})


def test_an_account_that_has_lost_its_zeros_is_held(book):
    book.deliver("day2.csv", [f"x,{at(2)},0082,100,5"])
    book.deliver("day3.csv", [f"y,{at(3)},82,100,5", f"z,{at(3)},820,1,5"])
    assert book.held() == [("same_accounts", "day3.csv", 2)]


def test_a_night_from_another_locale_follows_no_convention_blindly(book):
    def night(name, row):
        (book.folder / "in" / name).write_text(f"id;time;from;to;amount\n{row}\n")
        book.admit()

    book.deliver("day2.csv", dated("q", "02/27/2024"))
    night("day3.csv", "r;03/04/2024;a;b;172,46")
    assert (book.amounts()["r"], days_of(book, "r")) == (172.46, {"2024-03-04"})
    night("day4.csv", "s;03.04.2024;a;b;5")
    night("day5.csv", "t;2024-03-05;a;b;1.656")
    assert {file for _, file, _ in book.held()} == {"day4.csv", "day5.csv"}
    book.deliver("day6.csv", ['u,03/04/2024,a,b,"1,5"'])
    assert book.amounts()["u"] == 1.5
