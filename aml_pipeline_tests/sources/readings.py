"""A source as it is read into memory and as a ledger admits it, for tests that compare the two."""

import shutil

import yaml

from aml_pipeline.admission.start import start_run
from aml_pipeline.ledger.pinned import pinned_ledger
from aml_pipeline.settings.home import Home
from aml_pipeline.sources.formats import read_source
from aml_pipeline_tests.sources.ledgers import COLUMNS, content


def pinned_run(folder, path, **settings):
    entry = {"format": "ledger", "path": str(path), "columns": COLUMNS} | settings
    (folder / "aml.yaml").write_text(yaml.safe_dump({"datasets": {"bank": entry}}))
    return start_run(Home.locate(folder / "aml.yaml"), "bank", labels=False)


def read_both_ways(folder, path, **settings):
    """The payments, once it is checked that a new ledger has those that are read into memory."""
    shutil.rmtree(folder / ".aml" / "ledgers", ignore_errors=True)
    run = pinned_run(folder, path, **settings)
    read = content(read_source(run.settings.source))
    assert content({"payments": pinned_ledger(run).payments().collect()}) == read
    return read
