import pytest

from aml_pipeline_tests.ledger.books import Book


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    """A few dozen rows then cross every boundary that millions do."""
    monkeypatch.setattr("aml_pipeline.ledger.pages.PAGE_ROWS", 8)
    monkeypatch.setattr("aml_pipeline.ledger.spool._SAMPLE_STEP", 1)
    monkeypatch.setattr("aml_pipeline.ledger.spool._BLOCK_ROWS", 4)
    monkeypatch.setattr("aml_pipeline.ledger.intake._SPOOLED_ROWS", 5)
    monkeypatch.setattr("aml_pipeline.ledger.index._RUN_PAIRS", 12)
    monkeypatch.setattr("aml_pipeline.ledger.index._MOST_SMALL_RUNS", 2)


@pytest.fixture
def book(tmp_path):
    return Book(tmp_path)
