"""Small ledgers on disk, for the tests of sources."""

from datetime import UTC, datetime

from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.formats import read_source

COLUMNS = {"time": "time", "sender": "from", "receiver": "to", "amount": "amount"}
HEADER = "time,from,to,amount"


def moment(*fields):
    return int(datetime(*fields, tzinfo=UTC).timestamp()) * 1_000_000


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def ledger(path, columns=None, **settings):
    settings = {"time_unit": "day"} | settings
    return LedgerSource(format="ledger", path=path, columns=COLUMNS | (columns or {}), **settings)


def read(path, columns=None, **settings):
    return read_source(ledger(path, columns, **settings))


def content(tables, name="payments"):
    return tables[name].drop("file", "line").sort("id").to_dicts()


def faults(tables):
    return tables["rejected"].select("kind", "line").rows()
