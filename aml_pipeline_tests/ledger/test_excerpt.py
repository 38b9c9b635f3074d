"""Validation finds in a ledger's excerpt what it finds in all of its rows, read into memory."""

import pytest

from aml_pipeline.ledger.tables import EXCERPTS
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.accounts import inspect_accounts
from aml_pipeline.validation.ledger import inspect_ledger
from aml_pipeline_tests.ledger.books import at
from aml_pipeline_tests.sources.ledgers import write

ROWS = [f"00{n},{at(n // 4, n % 4)},a{n % 3},b{n % 2},5,{int(n == 9)},{at(60)}" for n in range(80)]
FAULTS = {
    None: ([], ["0041,1", "elsewhere,1"]),
    "one_id_per_account": ([f"x,{at(11)},A1,b1,5,0,{at(60)}"], ["0041,1"]),
    "ordered_label_dates": ([f"x,{at(11)},a1,b1,5,0,{at(2)}"], ["0041,1"]),
    "consistent_labels": ([ROWS[42].replace(",5,0,", ",5,1,")], ["0041,1"]),
    "labels_match_ledger": ([f"x,{at(11)},43,b1,5,0,{at(60)}"], ["0041,1", "43,1"]),
    "plausible_times": ([f"x{n},1970-01-02,c{n},b1,5,0,{at(60)}" for n in range(7)], ["0041,1"]),
}


def findings(tables, source):
    found = inspect_ledger(tables, 0) | inspect_accounts(tables["payments"], source)
    return {rule: (one.count, one.remark) for rule, one in found.items()}


@pytest.mark.parametrize("rule", FAULTS)
def test_the_excerpt_shows_each_fault(book, rule):
    rows, verdicts = FAULTS[rule]
    write(book.folder / "sar.csv", "id,sar", *verdicts)
    listed = {"path": "sar.csv", "id": "id", "label": "sar", "of": "payment"}
    book.configure(columns={"label": "sar", "known_at": "filed"}, labels=listed)
    book.deliver("all.csv", ROWS + rows, ",sar,filed")
    book.aml("admit", "--rule", "plausible_dates")
    source, stored = book.run.settings.source, book.label_tables()
    excerpt = Tables(
        stored.frames | {name: stored[own] for name, own in EXCERPTS.items()}, stored.facts
    )
    whole = read_source(source)

    assert len(excerpt["payments"]) < len(ROWS) / 3
    assert findings(excerpt, source) == findings(whole, source)
    failed = {name for name, (count, _) in findings(excerpt, source).items() if count}
    assert failed == ({rule} if rule else set())
    assert sorted(stored["labels"].rows(), key=str) == sorted(whole["labels"].rows(), key=str)
