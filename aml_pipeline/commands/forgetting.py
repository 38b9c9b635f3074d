"""`aml forget`. What it removes is gone from every version of every ledger of the dataset."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
import polars as pl

from aml_pipeline.admission.readings import shelf_of, training_source
from aml_pipeline.commands.ledger import ledger_run
from aml_pipeline.commands.terminal import is_terminal, printable, show
from aml_pipeline.engine.activity import is_in_use, markers_lock
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.whole_files import remove_folder
from aml_pipeline.errors import UserError
from aml_pipeline.ledger import editing
from aml_pipeline.ledger.contents import Batch
from aml_pipeline.ledger.editing import Selection
from aml_pipeline.ledger.held import held_rows
from aml_pipeline.ledger.party_removal import listed_names
from aml_pipeline.ledger.retention import account_keys
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.sources.aliases import plain_names


def forget(
    config: Path | None,
    dataset: str,
    files: Sequence[str],
    batches: Sequence[int],
    gone: bool,
    accounts: Sequence[str],
    held: bool,
    rules: Sequence[str],
    everything: bool,
    yes: bool,
) -> None:
    run, is_held = ledger_run(config, dataset), held or bool(rules)
    if sum([is_held or gone or bool(files), bool(batches), bool(accounts), everything]) != 1 or (
        is_held and gone
    ):
        raise UserError("Say what to forget: --file, --batch, --gone, --held, --account or --all.")
    selection = Selection(rules, files)
    if everything:
        _forget_everything(run, yes)
    elif accounts:
        _forget_accounts(run, accounts, yes)
    elif batches:
        # Each ledger numbers its batches itself, so the others know them by their files.
        own = shelf_of(run).latest(training_source(run)).batches
        chosen = {(own[number].name, own[number].digest) for number in batches if number in own}
        _forget_files(run, lambda batch: (batch.name, batch.digest) in chosen, yes)
    elif is_held:
        _forget_held(run, selection, yes)
    else:
        _forget_files(run, lambda b: selection.has_file(b) and (b.is_gone or not gone), yes)


def _forget_files(run: Run, is_chosen: Callable[[Batch], bool], yes: bool) -> None:
    def chosen(ledger: LedgerVersion) -> list[Batch]:
        return [b for b in ledger.contents.batches if is_chosen(b) and not b.is_forgotten]

    ledgers = [ledger for ledger in shelf_of(run).all() if chosen(ledger)]
    if not ledgers:
        raise UserError(f"The ledger of {run.dataset} has no such file.")
    batches = max(map(chosen, ledgers), key=len)
    rows = max(
        sum(one.contents.standing().get(b.number, 0) for b in chosen(one)) for one in ledgers
    )
    what = f"{rows:,} payments from {len(batches):,} versions of files, such as {batches[0].name}"
    with _forgetting(run, what, yes) as ledgers:
        removed = max(editing.forget_batches(ledger, is_chosen) for ledger in ledgers)
    click.echo(f"Forgot {removed:,} payments.")
    if any(batch.is_current for batch in batches):
        click.echo("Remove the files from the source too, or a change to one admits it again.")


def _forget_held(run: Run, selection: Selection, yes: bool) -> None:
    found = (held_rows(one).filter(selection.chooses(one)) for one in shelf_of(run).all())
    count = max(map(len, found), default=0)
    if not count:
        raise UserError(f"Nothing that is held matches. See `aml held {run.dataset}`.")
    with _forgetting(run, f"{count:,} held rows or files", yes) as ledgers:
        for ledger in ledgers:
            editing.forget_held(ledger, selection)
    click.echo(f"Forgot {count:,} held rows or files.")


def _forget_accounts(run: Run, accounts: Sequence[str], yes: bool) -> None:
    shelf = shelf_of(run)
    names = [name for account in accounts for name in _known_names(run, account)]
    keys = account_keys(pl.Series(names, dtype=pl.String)).tolist()
    with _forgetting(run, f"every payment from or to {', '.join(accounts)}", yes) as ledgers:
        ends = (ledger.contents.span[1] for ledger in ledgers if ledger.contents.span)
        shelf.note_forgotten(dict.fromkeys(keys, max(ends, default=-FOREVER)))
        removed = max(editing.forget_accounts(ledger, names) for ledger in ledgers)
        shutil.rmtree(run.store.root, ignore_errors=True)
    show(
        f"Forgot {removed:,} payments, and the outputs that were built from them. Your own files, "
        "the models, the issued scores and alerts, and the reports in MLflow are as they were. "
        "The next scoring run revises the periods that had those payments."
    )


def _known_names(run: Run, account: str) -> list[str]:
    """Every name of the account. One that no ledger knows is taken for a typing mistake."""
    shelf, given = shelf_of(run), [account, plain_names(pl.Series([account])).item()]
    listed = [name for ledger in shelf.all() for name in listed_names(ledger, account)]
    is_named = editing.names_any([account]).any()
    rows = (ledger.every_row(ledger.contents.pages) for ledger in shelf.all())
    is_known = listed or any(some.select(is_named).collect().item() for some in rows)
    was_forgotten = shelf.forgotten_accounts().keys() & set(account_keys(pl.Series(given)))
    if not is_known and not was_forgotten:
        raise UserError(f"No payment of {run.dataset} names the account {account!r}.")
    return sorted({*given, *listed})


def _forget_everything(run: Run, yes: bool) -> None:
    """It opens no ledger, so that it also serves for a damaged one."""
    shelf = shelf_of(run)
    _confirm(f"the ledger of {run.dataset}, with the payments whose files are gone", yes)
    with _alone(run):
        for folder in sorted(path for path in shelf.path.iterdir() if path.is_dir()):
            remove_folder(folder)
    click.echo("Forgot the ledger. The next run starts it anew from the source.")


@contextmanager
def _forgetting(run: Run, what: str, yes: bool) -> Iterator[list[LedgerVersion]]:
    _confirm(what, yes)
    with _alone(run):
        yield shelf_of(run).all()


@contextmanager
def _alone(run: Run) -> Iterator[None]:
    """A run may be reading a version that is about to go."""
    with markers_lock(run.home):
        if is_in_use(run.home):
            raise UserError("A run is in progress. Try again when it has ended.")
        with shelf_of(run).lock:
            yield


def _confirm(what: str, yes: bool) -> None:
    question = printable(f"This deletes {what}, for good.")
    if not yes and not (is_terminal() and click.confirm(f"{question} Go on?")):
        raise UserError(f"{question} Nothing was deleted. To go on, add --yes.")
