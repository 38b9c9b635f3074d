"""Finds the ledger that a loaded model scores, so that a day's rows need no look-back of their own."""

import os
from pathlib import Path

import polars as pl

from aml_pipeline.ledger.shelf import LEDGERS, ledgers_in, meaning_of
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.model.card import Card
from aml_pipeline.model.records import CARD
from aml_pipeline.settings.home import SETTINGS_FILE
from aml_pipeline.settings.sources import PaymentsSource


def with_history(
    given: pl.DataFrame | None, ledger: LedgerVersion | None, card: Card, first: int, last: int
) -> pl.LazyFrame:
    """The payments of a span. Given ones stand in place of the ledger's with the same ids."""
    parts = []
    if ledger:
        stored = ledger.payments(first, last, card.numeric_attributes)
        if given is not None:
            stored = stored.join(given.lazy().select("id"), on="id", how="anti")
        parts.append(stored)
    if given is not None:
        parts.append(given.lazy().filter(pl.col("time").is_between(first, last)))
    return pl.concat(parts, how="diagonal")


def find_ledger(model_folder: Path, card: Card) -> LedgerVersion | None:
    """The latest version, in the first state folder that has both this model and its ledger."""
    source = card.reading(card.trained_source())
    if not isinstance(source, PaymentsSource):
        return None
    own_card, meaning = (model_folder / CARD).read_bytes(), meaning_of(source)
    for state in _state_folders(model_folder):
        cards = sorted(state.glob(f"records/*/models/*/{CARD}"))
        for path in (path for path in cards if _holds(path, own_card)):
            ledgers = ledgers_in(state / LEDGERS / path.parents[2].name)
            fitting = [
                ledger
                for ledger in ledgers
                if meaning.items() <= ledger.contents.reading.items() and ledger.contents.span
            ]
            if fitting:
                return max(fitting, key=lambda ledger: ledger.folder.committed_at())
    return None


def _state_folders(model_folder: Path) -> list[Path]:
    """The one that the model lies in, and the one that the commands would use."""
    settings_file = Path(os.environ.get("AML_CONFIG") or SETTINGS_FILE)
    usual = Path(os.environ.get("AML_STATE") or settings_file.parent / ".aml")
    places = [*model_folder.resolve().parents, usual]
    return [place for place in places if os.access(place / LEDGERS, os.R_OK | os.X_OK)]


def _holds(path: Path, content: bytes) -> bool:
    return path.stat().st_size == len(content) and path.read_bytes() == content
