"""What a proposed entry makes of its files, as lines that a user can check at a glance."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.propose.columns import examples
from aml_pipeline.propose.interview import as_text, listed
from aml_pipeline.propose.layouts import Layout
from aml_pipeline.propose.preview import Preview, read_preview
from aml_pipeline.propose.recognise import Proposal
from aml_pipeline.propose.spelling import YEAR_2000
from aml_pipeline.settings.bookings import NO_COUNTERPARTY
from aml_pipeline.settings.clock import DAY, Clock
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.layers import find_blanks, resolve
from aml_pipeline.settings.sources import PaymentsSource, Source
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.accounts import inspect_accounts

_SHOWN_ROWS = 3
_SHOWN_COLUMNS = 40
_CELL_LENGTH = 24
_HUB_SHARE = 0.25


@dataclass(frozen=True)
class Summary:
    """The lines to show, and whether they name something that would stop a run."""

    lines: list[str]
    has_fault: bool = False


def summarise(proposal: Proposal, home: Home, name: str) -> Summary:
    blanks, main = find_blanks(proposal.entry), proposal.main
    if main and blanks.keys() - proposal.stand_ins.keys():
        return Summary(_describe_columns(main))
    layers = [home.shared, proposal.entry, {key: proposal.stand_ins[key] for key in blanks}]
    try:
        source = resolve(layers, "default", home.settings_file, name).source
        preview = read_preview(source, main.files if main else [])
    except UserError as error:
        return Summary([f"A run would stop here: {error}"], has_fault=True)
    if not preview:
        command = f"aml run {name} --select validated_tables"
        return Summary([f"The graph is too large to read here. `{command}` reads and checks it."])
    tables, has_unit = preview.tables, "time_unit" not in blanks
    if "nodes" in tables.frames:
        facts, rows = _graph_facts(tables, has_unit), []
    else:
        facts, rows = _ledger_facts(tables, has_unit), _first_payments(tables)
    facts["Labels"] = _labels(tables)
    faults = _bad_rows(tables["rejected"]) + _doubtful_accounts(tables, source)
    if isinstance(source, PaymentsSource) and tables["payments"].is_empty():
        faults.append("No payment could be read.")
    lines = [_heading(preview), *_aligned(list(facts.items())), *rows]
    return Summary([*lines, "", *faults] if faults else lines, has_fault=bool(faults))


def _describe_columns(layout: Layout) -> list[str]:
    rows = [(as_text(name), examples(layout, name)) for name in layout.names[:_SHOWN_COLUMNS]]
    heading = "There is no summary while these blanks stand. The first rows hold:"
    return [heading, *_aligned(rows)]


def _heading(preview: Preview) -> str:
    if not preview.sampled:
        return "Understood, from all rows:"
    files = listed(file.name for file in preview.sampled)
    return f"Understood, from a sample only, the first rows of {files}:"


def _graph_facts(tables: Tables, has_unit: bool) -> dict[str, str]:
    nodes = tables["nodes"]
    return {
        "Nodes": f"{len(nodes):,}",
        "Features": f"{tables['features'].width:,}",
        "Edges": f"{len(tables['edges']):,}",
        "Span": _span(nodes["time"], tables.facts.clock, has_unit),
    }


def _ledger_facts(tables: Tables, has_unit: bool) -> dict[str, str]:
    payments, bookings = tables["payments"], tables.frames.get("bookings")
    if payments.is_empty():
        return {"Payments": "0"}
    made_of = "" if bookings is None else f", from {len(bookings):,} bookings"
    return {
        "Payments": f"{len(payments):,}{made_of}",
        "Span": _span(payments["time"], tables.facts.clock, has_unit),
        **_accounts(payments),
        "Amounts": _amounts(payments),
    }


def _span(times: pl.Series, clock: Clock, has_unit: bool) -> str:
    if times.is_empty():
        return "none"
    first, last = times.sort().gather([0, -1])
    ends = f"{clock.write(first)} to {clock.write(last)}"
    if not has_unit:
        return f"{ends}, in a unit that is still blank"
    length = f"which is {(last - first) / DAY:,.1f} days"
    if clock.dated:
        return f"{ends}, {length}"
    # A count that begins long after zero is a Unix time, which nobody can check as a number.
    start = f" from {Clock(dated=True).write(first)}" if first >= YEAR_2000 else ""
    return f"{ends} in {clock.unit}s, {length}{start}"


def _accounts(payments: pl.DataFrame) -> dict[str, str]:
    senders, receivers = payments["sender"], payments["receiver"]
    sides = pl.concat([senders, receivers.filter(receivers != senders)]).alias("account")
    counts = sides.value_counts().sort("count", "account", descending=[True, False])
    busiest, count = counts.row(0)
    share = count / len(payments)
    advice = ". If it stands for the outside world, list it in `external_accounts`"
    return {
        "Accounts": f"{len(counts):,}, of which {senders.n_unique():,} pay and "
        f"{receivers.n_unique():,} are paid",
        "Busiest": f"{_cell(busiest)}, in {share:.1%} of the payments"
        + (advice if share >= _HUB_SHARE and busiest != NO_COUNTERPARTY else ""),
    }


def _amounts(payments: pl.DataFrame) -> str:
    amounts = payments["amount"]
    low, median, high = (_number(amounts.quantile(share, "linear")) for share in (0, 0.5, 1))
    currencies = payments["currency"].drop_nulls().unique().sort()
    in_currencies = f"; currencies {listed(currencies)}" if len(currencies) else ""
    return f"{low} to {high}, median {median}{in_currencies}"


def _labels(tables: Tables) -> str:
    labels = tables["labels"]["label"]
    if labels.is_empty():
        return "none"
    illicit = int(labels.sum())
    return (
        f"{illicit:,} illicit ({illicit / len(labels):.1%}) and {len(labels) - illicit:,} licit, "
        f"on {tables.facts.labelled}s"
    )


def _bad_rows(rejected: pl.DataFrame) -> list[str]:
    if rejected.is_empty():
        return []
    first = rejected.row(0, named=True)
    place = f"{as_text(first['file'])}, line {first['line']}"
    cell = f", column {first['column']!r}" if first["column"] else ""
    return [f"Bad rows: {len(rejected):,}. The first is in {place}{cell}: {first['reason']}."]


def _doubtful_accounts(tables: Tables, source: Source) -> list[str]:
    """The checks of a run that put the number of accounts in doubt."""
    if not isinstance(source, PaymentsSource):
        return []
    findings = inspect_accounts(tables["payments"], source).values()
    return [f"{found.counted}: {found.count:,}. {found.fix}" for found in findings if found.count]


def _first_payments(tables: Tables) -> list[str]:
    payments = tables["payments"].head(_SHOWN_ROWS)
    rows = [("time", "sender", "receiver", "amount")]
    for time, sender, receiver, amount in payments.select(rows[0]).iter_rows():
        rows.append(
            (tables.facts.clock.write(time), _cell(sender), _cell(receiver), _number(amount))
        )
    return ["", *_aligned(rows)] if len(payments) else []


def _cell(text: str) -> str:
    return as_text(text if len(text) <= _CELL_LENGTH else f"{text[:_CELL_LENGTH]}...")


def _number(value: float | None) -> str:
    """Two decimals do not suit a cryptocurrency, whose amounts may be tiny or huge."""
    is_extreme = value and not 0.01 <= abs(value) < 1e15
    return f"{value:.3g}" if is_extreme else f"{value:,.2f}"


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = ([cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows)
    return ["  " + "  ".join(cells).rstrip() for cells in padded]
