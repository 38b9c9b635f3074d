"""Which way a booking's money goes, and the files in which that is unclear."""

import pytest

from aml_pipeline.errors import UserError
from aml_pipeline_tests.bookings.banks import row

OUT, IN = ("001", "X"), ("X", "001")


def bookings(*movements, day=0):
    return [
        row(f"b{day}-{number:02}", day, "001", "X", flag, amount)
        for number, (flag, amount) in enumerate(movements)
    ]


def moves(bank):
    return [((sender, receiver), amount) for _, sender, receiver, amount in bank.summary()]


def test_usual_flags_are_known_and_others_can_be_set(bank):
    flags = ["D", "c", "Dr.", "CR", "debit", "Credit", "DBIT", "CRDT", "S", "H", "out", "IN", 1, 2]
    bank.deliver("a.csv", bookings(*((flag, 5) for flag in flags)))
    assert "a.csv, line 14" in bank.failed()["readable_rows"]
    assert "`debit_values`" in bank.failed()["readable_rows"]
    bank.configure(debit_values=[1], credit_values=[2]).admit()
    assert moves(bank) == [(OUT, 5), (IN, 5)] * 7


def test_a_d_beside_another_flag_for_debits_may_mean_deposit(bank):
    bank.configure(debit_values=["W"]).deliver("a.csv", bookings(("W", 5), ("D", 6)))
    assert bank.held() == [("readable_rows", "a.csv", 3)]
    bank.configure(debit_values=["W"], credit_values=["D"]).admit()
    assert moves(bank) == [(OUT, 5), (IN, 6)]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_rarer_sign_is_a_reversal_also_in_a_later_small_file(bank, sign):
    bank.deliver("a.csv", bookings(*[("D", 5 * sign)] * 3, ("D", -7 * sign), ("C", -8), ("D", 0)))
    bank.deliver("b.csv", bookings(("D", -9 * sign), day=1))
    assert moves(bank) == [*[(OUT, 5)] * 3, (IN, 7), (OUT, 8), (OUT, 0), (IN, 9)]


def test_debits_of_both_signs_need_a_setting(bank):
    with pytest.raises(UserError, match=r"a\.csv: 1 debits are positive.*`debit_sign`"):
        bank.deliver("a.csv", bookings(("D", 5), ("D", -6)))
    bank.configure(debit_sign="negative").admit()
    assert moves(bank) == [(IN, 5), (OUT, 6)]


def test_a_file_that_turns_the_sign_of_its_debits_is_held(bank):
    for day in range(5):
        bank.write(f"{day}.csv", bookings(*[("D", -5 if day == 4 else 5)] * 20, day=day))
    bank.admit()
    assert bank.held() == [("same_conventions", "4.csv", None)]
    bank.aml("admit", "--rule", "same_conventions")
    assert moves(bank) == [(OUT, 5)] * 100


def test_amounts_without_a_sign_or_a_flag_are_refused(bank):
    bank.configure({"direction": None})
    with pytest.raises(UserError, match=r"a\.csv: no amount in column 'amount' is negative"):
        bank.deliver("a.csv", bookings(("D", 5), ("C", 6)))
    bank.deliver("a.csv", bookings(("D", "5-"), ("C", 6)))
    assert moves(bank) == [(OUT, 5), (IN, 6)]
    bank.deliver("b.csv", bookings(*[("D", 5)] * 20, day=1))
    assert bank.held() == [("same_conventions", "b.csv", None)]


def test_a_row_needs_exactly_one_of_two_amounts(bank):
    bank.configure({"direction": None, "amount": None, "debit": "dc", "credit": "amount"})
    bank.deliver("a.csv", bookings((5, ""), (0, 6), (7, 8), ("", "")))
    assert moves(bank) == [(OUT, 5), (IN, 6)]
    assert bank.held() == [("readable_rows", "a.csv", 4), ("readable_rows", "a.csv", 5)]
