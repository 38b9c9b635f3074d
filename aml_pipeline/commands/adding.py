"""`aml add`."""

from pathlib import Path

from aml_pipeline.commands.homes import check_is_new, write_entry
from aml_pipeline.commands.terminal import ask_at_terminal, is_terminal, printable, show
from aml_pipeline.errors import UserError
from aml_pipeline.propose.interview import ask_nobody
from aml_pipeline.propose.recognise import propose_entry
from aml_pipeline.propose.summary import summarise
from aml_pipeline.settings.home import Home, check_dataset_name
from aml_pipeline.settings.layers import validated
from aml_pipeline.settings.sources import Spelling


def add_dataset(config: Path | None, name: str, path: Path) -> None:
    try:
        _add(Home.locate(config), name, path)
    except UserError as error:
        # A message may quote a file's name or its header.
        raise UserError(printable(str(error))) from error


def _add(home: Home, name: str, path: Path) -> None:
    check_dataset_name(name)
    check_is_new(home, name)
    file = home.settings_file
    ask = ask_at_terminal if is_terminal() else ask_nobody
    proposal = propose_entry(path.absolute(), file.parent, ask, _shared_spelling(home))
    summary = summarise(proposal, home, name)
    entry = write_entry(home, name, proposal.entry)
    for paragraph in (entry.rstrip(), "\n".join(summary.lines), "\n".join(proposal.notes)):
        if paragraph:
            show(f"\n{paragraph}")
    if blanks := home.reread().unfinished.get(name):
        show(f"\n{blanks}")
    elif summary.has_fault:
        show(f"\nCorrect the files or the entry in {file}, then run `aml run {name}`.")
    else:
        show(f"\nIf this is right, run `aml run {name}`. Otherwise correct the entry in {file}.")


def _shared_spelling(home: Home) -> Spelling:
    """What the top level of aml.yaml says about all files, such as their encoding."""
    own = {key: value for key, value in home.shared.items() if key in Spelling.model_fields}
    return validated(Spelling, own, home.settings_file, "top level")
