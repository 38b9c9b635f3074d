"""`aml init` and `aml simulate`, and how an entry gets into aml.yaml."""

import math
import re
import textwrap
from pathlib import Path
from typing import Any

import click
import yaml
from filelock import FileLock

from aml_pipeline.engine.whole_files import drafting
from aml_pipeline.errors import UserError
from aml_pipeline.settings.home import SETTINGS_FILE, Home, check_dataset_name
from aml_pipeline.settings.reading import parse_yaml

_NEW_FILE = """\
# Settings at this level apply to every dataset. Paths are relative to this file.
# `aml add NAME PATH` writes an entry below.
datasets:
"""
_LEDGER_PAYMENTS = 40_000
_RETAIL_PAYMENTS = 100_000


class _EntryDumper(yaml.SafeDumper):
    """Writes each setting on one line of its own, so that a blank is easy to replace."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: Any = None) -> Any:
        return super().represent_sequence(tag, sequence, flow_style=True)


def create_home(folder: Path) -> None:
    file = folder / SETTINGS_FILE
    if file.exists():
        click.echo(f"{file} exists already, and is left as it is.")
        return
    try:
        (folder / "data").mkdir(parents=True, exist_ok=True)
        with drafting(file) as draft:
            draft.write_text(_NEW_FILE)
    except OSError as error:
        raise UserError(f"Cannot make a home in {folder}: {error.strerror}.") from error
    click.echo(f"Made {file}. Put your files in {folder / 'data'}, then run `aml add NAME PATH`.")


def add_simulated_bank(
    config: Path | None, name: str, payments: int | None, seed: int, asked_format: str | None = None
) -> None:
    from aml_pipeline.commands import simulated_files

    home = Home.locate(config)
    check_dataset_name(name)
    if _format_to_simulate(home, name, asked_format) == "bookings":
        payments = payments or _RETAIL_PAYMENTS
        entry = simulated_files.write_retail_bank(home, name, payments, seed)
        written = f"the bookings and customers of about {payments:,} payments"
    else:
        payments = payments or _LEDGER_PAYMENTS
        entry = simulated_files.write_ledger(home, name, payments, seed)
        written = f"{payments:,} payments"
    if name not in home.datasets:
        write_entry(home, name, entry)
    folder = simulated_files.bank_folder(home, name)
    click.echo(f"Wrote {written} to {folder}. {simulated_files.SIMULATED_NOTE}")


def _format_to_simulate(home: Home, name: str, asked: str | None) -> str:
    """A dataset that has an entry gets the files that the entry reads."""
    entry = home.datasets.get(name)
    if not isinstance(entry, dict):
        return asked or "ledger"
    present = str((home.shared | entry).get("format"))
    if asked and asked != present:
        raise UserError(
            f"{home.settings_file}: dataset {name} has `format: {present}`, so it cannot read "
            f"--format {asked}. Leave the option out, or choose another name."
        )
    return present


def check_is_new(home: Home, name: str) -> None:
    if name in home.datasets:
        raise UserError(f"{home.settings_file} has a dataset {name} already. Choose another name.")


def write_entry(home: Home, name: str, entry: dict[str, Any]) -> str:
    """Returns the text that it added to aml.yaml."""
    file = home.settings_file
    block = yaml.dump({name: entry}, Dumper=_EntryDumper, sort_keys=False, width=math.inf)
    with FileLock(home.state_folder("exports") / "settings.lock"), drafting(file) as draft:
        before = _read_text(file)
        draft.write_text(_with_entry(home.reread(), before, name, block), encoding="utf-8")
        if _read_text(file) != before:
            raise UserError(f"{file} was edited meanwhile. Run the command again.")
    return block


def _read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise UserError(f"{file} is not UTF-8, so it cannot be edited. Save it as UTF-8.") from None


def _with_entry(home: Home, before: str, name: str, block: str) -> str:
    """Inserts text, since writing the parsed file back would lose its comments."""
    file = home.settings_file
    check_is_new(home, name)
    heading = re.search(r"^datasets: *(\{\})? *(#.*)?$", before, re.MULTILINE)
    head, tail = (
        (before[: heading.start()], before[heading.end() :]) if heading else (before + "\n", "\n")
    )
    comment = f" {heading[2]}" if heading and heading[2] else ""
    indent = re.search(r"^( +)[^\s#]", tail, re.MULTILINE) if home.datasets else None
    entry_text = textwrap.indent(block.rstrip("\n"), indent[1] if indent else "  ")
    after = f"{head}datasets:{comment}\n{entry_text}{tail}"
    if parse_yaml(after, str(file))["datasets"].keys() != {name, *home.datasets}:
        raise UserError(f"Cannot edit {file} safely. Add this under `datasets:`\n{block}")
    return after
