"""Scores files that are given by hand. They are not admitted, and they raise no alerts."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.given_bookings import with_stored_sides
from aml_pipeline.model.given_rows import implausible_rows
from aml_pipeline.model.stored_history import conventions_for
from aml_pipeline.model.stored_parties import parties_for, refuse_unheld
from aml_pipeline.model.summaries import ScoresRecord, ScoresSummary
from aml_pipeline.scoring.history import GraphHistory, History
from aml_pipeline.scoring.ledger_history import LedgerHistory, ledger_of
from aml_pipeline.scoring.period_scores import recorded_columns
from aml_pipeline.scoring.periods import Calendar
from aml_pipeline.scoring.scores import append_scores, describe_scoring
from aml_pipeline.scoring.sliced_scoring import ScoredSlice, SlicedScoring
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.file_versions import source_file_digest
from aml_pipeline.sources.files import find_paths
from aml_pipeline.sources.formats import pointed_at, read_source
from aml_pipeline.validation.refusal import refuse_invalid


def score_files(run: Run, paths: Sequence[Path]) -> ScoresRecord:
    """Every case in the files, with the dataset's ledger as their history."""
    archive = Archive.of(run)
    calendar = Calendar.of(run, archive.champion())
    card, source = calendar.card, calendar.source
    files = {str(file): source_file_digest(file) for path in paths for file in find_paths(path)}
    seen = list(files.values())
    if isinstance(source, PaymentsSource):
        ledger = ledger_of(run, card)
        given = _read_payments(calendar, source, paths, ledger)
        is_read = ledger.contents.parties or not card.cases.spans_whole_file
        seen += [ledger.digest] if is_read else []
        payments = LedgerHistory(run.dataset, calendar.length, ledger, card, given)
        ranked = _rank_given(calendar, payments, given)
    else:
        graph = GraphHistory(calendar.length, pointed_at(source, paths), card)
        ranked = _rank_between(calendar, graph, -FOREVER, FOREVER, _recorded)
    summary: ScoresSummary = {
        "files": list(files),
        "input_digest": value_digest(seen),
        **describe_scoring(calendar, ranked, period=None),
    }
    return append_scores(archive, summary, ranked)


def _read_payments(
    calendar: Calendar, source: PaymentsSource, paths: Sequence[Path], ledger: LedgerVersion
) -> pl.DataFrame:
    conventions = conventions_for(calendar.card, ledger)
    parties = parties_for(calendar.card, ledger)
    tables = read_source(source, paths, labels=False, conventions=conventions, parties=parties)
    refuse_invalid(tables, source.max_bad_rows)
    refuse_unheld(tables, calendar.card)
    payments = with_stored_sides(tables, ledger, calendar.card)["payments"]
    if len(tables["rejected"]):
        calendar.run.log(f"{len(tables['rejected']):,} rows are in quarantine")
    card = calendar.card.with_rates(calendar.run.settings.features.exchange_rates)
    if len(faulty := implausible_rows(payments, card, ledger)):
        row = faulty.row(0, named=True)
        raise UserError(
            f"{row['file']}, line {row['line']}: {row['reason']}. "
            "Correct it. A new currency needs a rate in features.exchange_rates."
        )
    return payments


def _rank_given(calendar: Calendar, history: History, given: pl.DataFrame) -> pl.DataFrame:
    first, last = calendar.card.span_of_cases(*given["time"].sort().gather([0, -1]))
    return _rank_between(calendar, history, first, last, partial(_holding, given))


def _rank_between(
    calendar: Calendar,
    history: History,
    first: int,
    last: int,
    keep: Callable[[ScoredSlice], pl.DataFrame],
) -> pl.DataFrame:
    scoring = SlicedScoring(calendar.run, calendar.version, history.reader)
    return pl.concat(scoring.each(scoring.spans(history.rows_by_period, first, last), keep))


def _recorded(found: ScoredSlice) -> pl.DataFrame:
    return recorded_columns(found.ranked)


def _holding(given: pl.DataFrame, found: ScoredSlice) -> pl.DataFrame:
    is_asked = found.package.card.kind.holding(given, found.scored.data)
    return recorded_columns(found.ranked.filter(is_asked))
