"""However payments are cut into batches, the ledger is that of one clean file."""

import random
from collections import Counter

import polars as pl
import pytest

from aml_pipeline.settings.clock import DAY, HOUR
from aml_pipeline_tests.ledger.books import START, Book, at

_START = int(START.timestamp()) * 1_000_000


def line(payment):
    name, hours, sender, receiver, amount, label = payment
    return f"{name},{at(0, hours)},{sender},{receiver},{amount},{label}"


def contents(book):
    labels = book.label_tables()["labels"]
    payments = book.payments().drop("file", "line")
    return payments.rows(), sorted(labels.select("id", "label").rows()), book.ledger.periods(DAY)


def draft_of(payment, draw):
    """An earlier version that is wrong in one field."""
    wrong, place = list(payment), draw.randint(1, 5)
    others = [None, draw.randrange(500), "x", "y", 999, 1 - payment[5]]
    wrong[place] = others[place]
    return tuple(wrong)


def deliver_in_turns(book, batches, draw):
    """Files arrive alone or several at once, some come late, and old ones are archived."""
    waiting = list(enumerate(batches))
    while waiting:
        for _ in range(min(draw.randint(1, 3), len(waiting))):
            number, rows = waiting.pop(draw.choice([0, 0, 0, len(waiting) - 1]))
            draw.shuffle(rows)
            book.write(f"night{number}.csv", map(line, rows), ",sar")
        book.admit()
        for number in range(waiting[0][0] if waiting else len(batches)):
            if draw.random() < 0.3:
                (book.folder / "in" / f"night{number}.csv").unlink(missing_ok=True)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("ids", [True, False], ids=["given ids", "made ids"])
def test_any_cutting_with_repeats_corrections_and_late_rows(tmp_path, seed, ids):
    draw, count = random.Random(seed), 6
    truth = [
        (f"p{n}", draw.randrange(500), *draw.sample("abcde", 2), n, draw.randint(0, 1))
        for n in range(40)
    ]
    batches = [[] for _ in range(count)]
    for payment in truth:
        own = draw.randrange(count)
        # Without ids, identical rows of one file are separate payments.
        copies = [payment] * (draw.choice([1, 1, 2]))
        for number in {own, *draw.sample(range(own, count), min(draw.randint(0, 2), count - own))}:
            batches[number] += copies
        if ids and own and draw.random() < 0.4:
            batches[draw.randrange(own)].append(draft_of(payment, draw))
    clean = max((Counter(rows) for rows in batches), key=len)
    for rows in batches:
        clean |= Counter(rows)
    clean_rows = [payment for payment in clean.elements() if payment in truth]
    cut, whole = (Book(tmp_path / n).configure(ids, {"label": "sar"}) for n in ("cut", "whole"))
    deliver_in_turns(cut, batches, draw)
    whole.deliver("all.csv", map(line, clean_rows), ",sar")

    assert cut.held() == []
    assert contents(cut) == contents(whole)
    expected = [(_START + p[1] * HOUR, *p[2:5]) for p in (truth if ids else clean_rows)]
    for table in (cut.payments(), cut.delta_table()):
        assert sorted(table.select("time", "sender", "receiver", "amount").rows()) == sorted(
            expected
        )
    days = cut.payments().group_by(pl.col("time") // DAY * DAY).len()
    assert {start: rows for start, (rows, _) in cut.ledger.periods(DAY).items()} == dict(
        days.rows()
    )
