"""Small tables, and ways to have an entry proposed for them."""

from aml_pipeline.propose.recognise import propose_entry
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.layers import find_blanks
from aml_pipeline.settings.sources import SOURCE_TYPES
from aml_pipeline.sources.formats import read_source
from aml_pipeline_tests.sources.ledgers import write


def table(path, header, row, count=12):
    """`row` gives the line for each row's number."""
    return write(path, header, *map(row, range(count)))


def proposed(path, answers=None):
    """The entry. With `answers`, every question must have one, by the name of its setting."""
    if answers is None:
        return propose_entry(path, path.parent).entry
    return propose_entry(path, path.parent, lambda question: answers[question.setting]).entry


def blanks(entry):
    return set(find_blanks(entry))


def read_entry(entry, folder):
    settings = {name: value for name, value in entry.items() if name != "split"}
    source = SOURCE_TYPES[entry["format"]].model_validate(settings, context={"folder": folder})
    return read_source(source)


def empty_home(folder, top_level=""):
    return Home(write(folder / "aml.yaml", top_level, "datasets:"), folder / ".aml")
