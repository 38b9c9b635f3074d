"""A dataset's ledgers. It has one for each way of reading its source, which is usually one.

Another source or column mapping gives other rows, and so starts another ledger. The earlier one
stays, since the champion goes on reading as it was trained to.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.engine.whole_files import drafting
from aml_pipeline.ledger.contents import Contents
from aml_pipeline.ledger.folder import LedgerFolder
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.formats import mapped_source
from aml_pipeline.sources.payment_ids import LABEL_FIELDS
from aml_pipeline.sources.places import place_name

LEDGERS = "ledgers"
SCORED = "scored.txt"  # names the ledger that the champion scores, for a model without settings


def meaning_of(source: PaymentsSource) -> dict[str, Any]:
    """The settings that decide what a row of the source means. Never change this recipe."""
    mapped = mapped_source(source)
    zone = source.zone_of_dates
    return ({} if zone == "UTC" else {"zone_of_dates": zone}) | {
        "format": source.format,
        "columns": mapped.columns.model_dump(exclude=set(LABEL_FIELDS), exclude_none=True),
        "attributes": sorted(mapped.attributes),
        "time_zone": source.time_zone,
        "time_unit": source.time_unit,
        "account_case": None if source.account_case == "keep" else source.account_case,
        "separate_parties": mapped.parties == "separate",
    }


@dataclass(frozen=True)
class Shelf:
    home: Home
    dataset: str

    @property
    def path(self) -> Path:
        return self.home.state_folder(LEDGERS) / self.dataset

    @property
    def lock(self) -> BaseFileLock:
        """Hold it from reading a ledger's latest version to committing the next."""
        self.path.mkdir(exist_ok=True)
        return FileLock(self.path / "write.lock", is_singleton=True)

    def reading(self, source: PaymentsSource) -> dict[str, Any]:
        return meaning_of(source) | {"place": place_name(source, self.home.settings_file.parent)}

    def folder(self, source: PaymentsSource) -> LedgerFolder:
        return LedgerFolder(self.path / value_digest(self.reading(source))[:16])

    def latest(self, source: PaymentsSource) -> LedgerVersion:
        """Before the first admission, this is an empty version without a number."""
        folder = self.folder(source)
        empty = LedgerVersion(folder, None, Contents(reading=self.reading(source)))
        return LedgerVersion.open(folder.path) or empty

    def all(self) -> list[LedgerVersion]:
        return ledgers_in(self.path)

    def note_scored(self, source: PaymentsSource) -> None:
        note, name = self.path / SCORED, self.folder(source).path.name
        with self.lock:
            if not note.exists() or note.read_text() != name:
                with drafting(note) as draft:
                    draft.write_text(name)

    def forgotten_accounts(self) -> dict[int, int]:
        """By the hash of its id, the time until which each account's payments are forgotten."""
        path = self.path / "forgotten.json"
        try:
            return dict(json.loads(path.read_text())) if path.exists() else {}
        except ValueError:
            raise CorruptOutputError(
                f"{path} is damaged. Restore it, or delete it and forget those accounts again."
            ) from None

    def note_forgotten(self, accounts: dict[int, int]) -> None:
        pairs = list((self.forgotten_accounts() | accounts).items())
        with drafting(self.path / "forgotten.json") as draft:
            draft.write_text(json.dumps(pairs))


def ledgers_in(shelf: Path) -> list[LedgerVersion]:
    """The latest version of each."""
    found = (LedgerVersion.open(path) for path in sorted(shelf.glob("[!.]*")) if path.is_dir())
    return [ledger for ledger in found if ledger]
