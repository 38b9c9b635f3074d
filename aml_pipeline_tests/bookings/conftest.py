import pytest

from aml_pipeline.ledger import pages
from aml_pipeline_tests.bookings.banks import Bank


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)


@pytest.fixture
def small_pages(monkeypatch):
    """So that the two sides of a payment often lie on different pages."""
    monkeypatch.setattr(pages, "PAGE_ROWS", 25)
