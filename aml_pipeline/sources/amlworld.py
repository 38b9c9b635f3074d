"""AMLworld (Altman et al. 2023): a ledger, and a patterns file that names its typologies."""

import re
from dataclasses import replace
from pathlib import Path

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import AmlworldSource, LedgerColumns, Spelling
from aml_pipeline.sources.files import DataFile, find_paths, find_tables
from aml_pipeline.sources.header import read_line
from aml_pipeline.sources.layout import LedgerFormat
from aml_pipeline.sources.ledger import as_ledger
from aml_pipeline.sources.payments import read_payments
from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.tables import Tables
from aml_pipeline.sources.values.times import TimeReader

HEADER = [
    *("Timestamp", "From Bank", "Account", "To Bank", "Account.1", "Amount Received"),
    *("Receiving Currency", "Amount Paid", "Payment Currency", "Payment Format", "Is Laundering"),
]
COLUMNS = LedgerColumns.model_validate(
    {
        "time": "Timestamp",
        "sender": ["From Bank", "Account"],
        "receiver": ["To Bank", "Account.1"],
        "amount": "Amount Paid",
        "currency": "Payment Currency",
        "amount_received": "Amount Received",
        "currency_received": "Receiving Currency",
        "label": "Is Laundering",
    }
)
ATTRIBUTES = ["Payment Format"]
_MATCHED_ON = ["time", "sender", "receiver", "amount"]
_BEGIN = re.compile(r"BEGIN LAUNDERING ATTEMPT - ([^:]+)")


def _pattern_files(source: AmlworldSource, required: bool) -> list[Path]:
    return find_paths(source.patterns, required=required) if source.patterns else []


def _with_patterns(source: AmlworldSource, tables: Tables) -> Tables:
    if not source.patterns:
        return tables
    spelling = Spelling.model_validate({"time_zone": source.time_zone})
    listed = as_ledger(source, COLUMNS.model_copy(update={"typology": "typology"}), [])
    raw = [
        _with_plain_banks(_read_patterns(file, spelling)) for file in find_tables(source.patterns)
    ]
    patterns = pl.concat(read_payments(table, listed, TimeReader("day", True)) for table in raw)
    rejected = pl.concat([tables["rejected"], *(table.rejected() for table in raw)])
    return _with_typologies(
        replace(tables, frames=tables.frames | {"rejected": rejected}), patterns
    )


def _with_plain_banks(table: RawTable) -> RawTable:
    """Bank codes are integers here: 010 and 10 are one bank."""
    banks = [table.text(name).str.replace(r"^0+\B", "") for name in ("From Bank", "To Bank")]
    return replace(table, cells=table.cells.with_columns(banks))


def _read_patterns(file: DataFile, spelling: Spelling) -> RawTable:
    rows, lines, typology = [], [], None
    with file.open_text(spelling.encoding) as stream:
        for line, text in enumerate(iter(lambda: read_line(stream, file), ""), start=1):
            fields = text.split(",")
            if begin := _BEGIN.match(text):
                typology = begin[1].strip().lower()
            elif text.startswith("END LAUNDERING ATTEMPT"):
                typology = None
            elif typology and len(fields) == len(HEADER):
                rows.append([*fields, typology])
                lines.append(line)
            elif text.strip():
                raise UserError(
                    f"{file}, line {line}: not a payment inside a laundering attempt. "
                    "Point `patterns` at a file such as HI-Small_Patterns.txt, as downloaded."
                )
    cells = pl.DataFrame(rows, dict.fromkeys([*HEADER, "typology"], pl.String), orient="row")
    return RawTable(file, spelling, ",", cells, pl.Series(lines, dtype=pl.Int64))


def _with_typologies(tables: Tables, patterns: pl.DataFrame) -> Tables:
    """Match patterns to laundering payments one to one, also where several look the same."""
    key = [*_MATCHED_ON, "occurrence"]
    occurrence = pl.int_range(pl.len()).over(_MATCHED_ON).alias("occurrence")
    laundering = tables["labels"].filter(pl.col("label") == 1)
    payments = tables["payments"].join(laundering, on="id", how="semi").sort("id")
    matched = payments.select("id", *_MATCHED_ON, occurrence).join(
        patterns.select("typology", *_MATCHED_ON, occurrence), on=key
    )
    labels = tables["labels"].update(matched.select("id", "typology"), on="id")
    counts = {
        "pattern_payments_matched": len(matched),
        "pattern_payments_unmatched": len(patterns) - len(matched),
    }
    facts = replace(tables.facts, counts=tables.facts.counts | counts)
    return Tables(tables.frames | {"labels": labels}, facts)


FORMAT = LedgerFormat(
    mapped=lambda source: as_ledger(source, COLUMNS, ATTRIBUTES),
    header=HEADER[:-1],
    mend=_with_plain_banks,
    notes=_pattern_files,
    annotate=_with_patterns,
)
