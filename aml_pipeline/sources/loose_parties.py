"""Reads the tables of parties into memory, for a reading that has no ledger."""

import polars as pl

from aml_pipeline.settings.parties import CustomersFile
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources import attributes
from aml_pipeline.sources.conventions import Conventions
from aml_pipeline.sources.files import find_tables
from aml_pipeline.sources.parties import Parties, party_tables
from aml_pipeline.sources.party_files import PartyReader
from aml_pipeline.sources.party_rows import sort_rows
from aml_pipeline.sources.tables import REJECTED_SCHEMA
from aml_pipeline.sources.values.times import TimeReader


def read_parties(source: PaymentsSource) -> tuple[Parties, pl.DataFrame]:
    """The canonical tables, and their rejected rows."""
    reader = PartyReader(source, TimeReader(source.time_unit))
    rows, rejected, conventions = {}, [REJECTED_SCHEMA.to_frame()], Conventions()
    numeric: list[str] = []
    for settings in source.party_files():
        read, own = reader.read(settings, find_tables(settings.path)), []
        if isinstance(settings, CustomersFile):
            attributes.settle(conventions, attributes.tally(read.rows, settings.attributes))
            own = numeric = attributes.numeric_attributes(settings, conventions)
        found = sort_rows(settings.role, read, own)
        rows[settings.role] = found.sound
        rejected.append(found.rejected)
    names = source.customers.attributes if source.customers else []
    return party_tables(rows, names, numeric), pl.concat(rejected)
