"""A small simulated bank of bookings, customers, rules and outcomes, January to September 2024."""

from functools import cache

from aml_pipeline.simulator.retail.bank import RetailBank
from aml_pipeline_tests.graphs import write_home


@cache
def small_bank():
    """About 270 customers. So many launder that the test, from July, has over 20 reports."""
    return RetailBank.draw(18_000, seed=1, months=9, laundering_share=0.12)


def retail_home(folder, bank=None, top_level=None, **settings):
    """A home whose dataset `bank` reads the files in `folder / "bank"`."""
    bank = bank or small_bank()
    bank.write(folder / "bank")
    entry = bank.entry("bank") | {"detectors": ["gbdt"]} | settings
    return write_home(folder, {"bank": entry}, **top_level or {})
