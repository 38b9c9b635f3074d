"""Puts a ledger's history under rows that are given by hand, so they need no look-back."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from aml_pipeline.ledger.shelf import LEDGERS, SCORED, ledgers_in, meaning_of
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.model.card import Card
from aml_pipeline.model.given_bookings import SECOND_SIDE
from aml_pipeline.model.records import CARD
from aml_pipeline.settings.clock import DAY, WEEK
from aml_pipeline.settings.home import SETTINGS_FILE
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.aliases import with_account_ids
from aml_pipeline.sources.conventions import Conventions

_LEAST_VOLUME = 0.5  # as a share of the usual count of rows


def with_history(
    given: pl.DataFrame | None, ledger: LedgerVersion | None, card: Card, first: int, last: int
) -> pl.LazyFrame:
    """The payments of a span. Given ones stand in place of the ledger's with the same ids."""
    parts = []
    if ledger:
        stored = ledger.payments(first, last, card.numeric_attributes)
        if given is not None:
            ids = pl.concat(
                given.select(pl.selectors.by_name("id", SECOND_SIDE, require_all=False))
            )
            stored = stored.join(ids.to_frame("id").lazy(), on="id", how="anti")
        parts.append(stored)
    if given is not None:
        rows = given.lazy().filter(pl.col("time").is_between(first, last))
        # A model that was trained before `accounts` was set has read these rows without it.
        rows = with_account_ids(rows, ledger.own_accounts() if ledger else None)
        parts.append(rows.drop(SECOND_SIDE, strict=False))
    return pl.concat(parts, how="diagonal")


def joined_with_ledger(
    given: pl.DataFrame, ledger: LedgerVersion, card: Card, first: int, last: int
) -> tuple[pl.DataFrame, np.ndarray] | None:
    """All that shapes the cases from `first` to `last`, and times that show how far it is whole.

    None where the ledger does not reach the given payments, so that rows between may be missing.
    """
    assert ledger.contents.span
    if card.cases.spans_whole_file or ledger.clock.dated != card.cases.clock.dated:
        return None
    (begins, ends), needed = ledger.contents.span, (first - card.look_back, last + card.hindsight)
    times = ledger.payments(*needed).select("time").collect()["time"].to_numpy()
    if not len(times) or not _follows_on(given["time"].to_numpy(), ledger, times):
        return None
    limits = [max(begins, needed[0]), min(ends, needed[1])]
    known_times = np.sort(np.concatenate([times, given["time"].to_numpy(), limits]))
    return with_history(given, ledger, card, *needed).collect(), known_times


def _follows_on(given: np.ndarray, ledger: LedgerVersion, history: np.ndarray) -> bool:
    """Whether the given times after the ledger's end may be all that there are.

    They must skip no day that usually has rows, and be about as many as a week before.
    """
    assert ledger.contents.span
    begins, ends = ledger.contents.span
    later = given[given > ends]
    if not len(later):
        return True
    first, last = int(later.min()), int(later.max())
    if first // DAY > ends // DAY + 1 and first - ends > np.diff(history).max(initial=0):
        return False
    back = WEEK if ends - WEEK >= begins else DAY
    usual = ledger.payments(ends - back + 1, last - back).select(pl.len()).collect().item()
    return len(later) >= _LEAST_VOLUME * usual


def conventions_for(card: Card, ledger: LedgerVersion | None) -> Conventions:
    """Given rows follow the ledger's spelling, and the model's kinds of attribute."""
    usual = ledger.contents.conventions if ledger else Conventions()
    numeric = dict.fromkeys(card.numeric_attributes, True)
    return usual.model_copy(update={"dated": None, "is_numeric": numeric})


def find_ledger(model_folder: Path, card: Card) -> LedgerVersion | None:
    """The latest version, in the first state folder that has both this model and its ledger."""
    source = card.reading(card.trained_source())
    if not isinstance(source, PaymentsSource):
        return None
    own_card, meaning = (model_folder / CARD).read_bytes(), meaning_of(source)
    for state in _state_folders(model_folder):
        cards = sorted(state.glob(f"records/*/models/*/{CARD}"))
        for path in (path for path in cards if _holds(path, own_card)):
            shelf = state / LEDGERS / path.parents[2].name
            scored = (shelf / SCORED).read_text() if (shelf / SCORED).exists() else None
            fitting = [
                ledger
                for ledger in ledgers_in(shelf)
                if meaning.items() <= ledger.contents.reading.items() and ledger.contents.span
            ]
            if fitting:
                return max(
                    fitting, key=lambda ledger: (ledger.name == scored, ledger.contents.span)
                )
    return None


def _state_folders(model_folder: Path) -> list[Path]:
    """The one that the model lies in, and the one that the commands would use."""
    settings_file = Path(os.environ.get("AML_CONFIG") or SETTINGS_FILE)
    usual = Path(os.environ.get("AML_STATE") or settings_file.parent / ".aml")
    places = [*model_folder.resolve().parents, usual]
    return [place for place in places if os.access(place / LEDGERS, os.R_OK | os.X_OK)]


def _holds(path: Path, content: bytes) -> bool:
    return path.stat().st_size == len(content) and path.read_bytes() == content
