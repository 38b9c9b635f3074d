"""How `aml simulate` writes a bank's files: all of them or none, and over nobody's work."""

import filecmp
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from aml_pipeline.commands.destinations import Destination
from aml_pipeline.errors import UserError
from aml_pipeline.settings.home import Home
from aml_pipeline.simulator.bank import FILE, bank_entry, write_payments
from aml_pipeline.simulator.retail.bank import FILES, OUTCOMES_FOLDER, RetailBank

SIMULATED_NOTE = "This bank is simulated. Scores on it say nothing about detection quality."
_MARK = "SIMULATED"

Writers = dict[str, Callable[[Path], None]]  # by the file's path within the bank's folder


def write_ledger(home: Home, name: str, payments: int, seed: int) -> dict[str, Any]:
    """Returns the bank's entry for aml.yaml."""
    _write_files(home, name, {FILE: partial(write_payments, payments=payments, seed=seed)})
    return bank_entry(f"data/{name}/{FILE}")


def write_retail_bank(home: Home, name: str, payments: int, seed: int) -> dict[str, Any]:
    """Returns the bank's entry for aml.yaml."""
    bank = RetailBank.draw(payments, seed)
    _write_files(
        home, name, {file: partial(bank.write_table, table) for table, file in FILES.items()}
    )
    return bank.entry(f"data/{name}")


def bank_folder(home: Home, name: str) -> Path:
    return home.settings_file.parent / "data" / name


def _write_files(home: Home, name: str, writers: Writers) -> None:
    folder = bank_folder(home, name)
    is_taken = folder.exists() and any(path.is_file() for path in folder.rglob("*"))
    if is_taken and not (folder / _MARK).exists():
        raise UserError(f"{folder} holds files that were not simulated. Choose another name.")
    destinations = {file: Destination(home, folder / file, simulated_for=name) for file in writers}
    for destination in destinations.values():
        destination.path.parent.mkdir(parents=True, exist_ok=True)
        destination.check_place()
    if not is_taken:
        (folder / _MARK).write_text(SIMULATED_NOTE)
    # No draft takes its file's place until every one is written and checked.
    with ExitStack() as drafts:
        for file, destination in destinations.items():
            draft = drafts.enter_context(destination.writing())
            writers[file](draft)
            if destination.path.exists() and not filecmp.cmp(draft, destination.path, False):
                destination.check()
                _check_has_no_sheets(folder)


def _check_has_no_sheets(folder: Path) -> None:
    """Another bank has the same customer ids, so it would take the old bank's sheets as its own."""
    for path in sorted((folder / OUTCOMES_FOLDER).rglob("[!.]*")):
        if path.is_file() and path != folder / FILES["outcomes"]:
            raise UserError(
                f"{path} holds outcomes of the bank that would be replaced. Move it away, or "
                "choose another name."
            )
