"""A source as training reads it and as nightly scoring does, for tests that compare the two."""

import yaml

from aml_pipeline.admission.start import start_run
from aml_pipeline.scoring.ledger_history import LedgerHistory
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.settings.home import Home
from aml_pipeline.sources.formats import read_source
from aml_pipeline_tests.sources.ledgers import COLUMNS, content


def pinned_run(folder, path, **settings):
    entry = {"format": "ledger", "path": str(path), "columns": COLUMNS} | settings
    (folder / "aml.yaml").write_text(yaml.safe_dump({"datasets": {"bank": entry}}))
    return start_run(Home.locate(folder / "aml.yaml"), "bank", labels=False)


def read_both_ways(folder, path, **settings):
    """The payments, once it is checked that training and scoring have the same ones."""
    run = pinned_run(folder, path, **settings)
    trained = content(read_source(run.settings.source))
    scored = LedgerHistory(run, run.settings.source, run.sources).reader(-FOREVER, FOREVER)
    assert scored["payments"].sort("id").to_dicts() == trained
    return trained
