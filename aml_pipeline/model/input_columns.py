"""The columns that a ledger's model reads, and those of them that must reach it as text."""

import re

from aml_pipeline.model.card import Card
from aml_pipeline.settings.sources import LedgerSource, PaymentsSource
from aml_pipeline.sources.formats import mapped_source
from aml_pipeline.sources.payments import declared_columns
from aml_pipeline.sources.tables import ATTRIBUTE

# What a CSV parser that guesses types would give back in another spelling, such as 0742 or 1.50.
_RESPELT = re.compile(r"-?0\d+|\+\d+|-?\d+\.\d*0|\d+[eE]\d+|True|TRUE|False|FALSE")
_DIGITS_ALONE = re.compile(r"%[dmyH](%[dmyYHMS])*")  # a date format whose values may begin with 0
_NUMBERED_BANKS = {"amlworld": ("From Bank", "To Bank")}  # 010 and 10 are one bank


def input_columns(card: Card) -> dict[str, bool]:
    """By name, whether the column must be text. A graph has none, as CSV cannot hold its edges."""
    source = _ledger_source(card)
    if not source or not card.plan:
        return {}
    columns = source.columns
    text = set(columns.ids)
    text -= set(_NUMBERED_BANKS.get(source.format, ()))
    for name in source.attributes:
        if any(map(_RESPELT.fullmatch, card.plan.categories.get(ATTRIBUTE + name, ()))):
            text.add(name)
    if _DIGITS_ALONE.fullmatch(source.date_format or ""):
        text.update(columns.time)
    return {name: name in text for name in declared_columns(source)}


def _ledger_source(card: Card) -> LedgerSource | None:
    source = card.trained_source()
    return mapped_source(source) if isinstance(source, PaymentsSource) else None
