"""Has the champion and a challenger score the labelled cases that are new to both."""

from functools import partial

import polars as pl

from aml_pipeline.cases.owners import owners
from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import PlacementError, UserError
from aml_pipeline.evaluation.promotion import Entrant, Judgement, judge_challenger
from aml_pipeline.model.archive import Archive
from aml_pipeline.scoring.sliced_scoring import ScoredSlice, SlicedScoring
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.split import SplitCases
from aml_pipeline.training.tables import ValidatedTables


def hold_contest(run: Run, champion: int, challenger: int) -> Judgement:
    """What can be repaired is raised and not judged, since a judgement would outlast the repair."""
    archive = Archive.of(run)
    old_end, new_end = (archive.models[v].summary["fitted_until"] for v in (champion, challenger))
    if old_end is None or new_end is None:
        return Judgement(False, "only the temporal protocol leaves labels that neither has seen")
    length, start = microseconds(run.settings.period), max(old_end, new_end)
    parts = SplitCases(run).parts(run.settings.seeds[0]).select("label", "mature")
    cases = (
        CaseTable(run).table().hstack(parts).with_columns(period=pl.col("time") // length * length)
    )
    rows_by_period = dict(cases.group_by("period").len().iter_rows())
    cases = cases.filter("mature", pl.col("time") >= start).drop_nulls("label")
    labels = cases["label"].to_numpy()
    if cases.is_empty():
        nothing = Entrant(labels, labels)
        return judge_challenger(labels, labels, nothing, nothing, run.settings.promotion_rule)
    entrants = []
    for version in (champion, challenger):
        archive.package(version)  # a failure to load is raised here, outside the `try`
        reader = partial(ValidatedTables(run).between, card=archive.card(version))
        scoring = SlicedScoring(run, version, reader)
        # All of a period's cases compete for its budget, so whole periods are scored.
        spans = scoring.spans(rows_by_period, cases["period"][0], cases["period"][-1] + length - 1)
        try:
            scored = pl.concat(scoring.each(spans, _scores))
        except (PlacementError, CorruptOutputError):
            raise
        except UserError as error:
            return Judgement(False, f"version {version} cannot score today's data ({error})")
        scored = cases.select("case_id").join(scored, "case_id", "left", maintain_order="left")
        if scored["score"].has_nulls():
            return Judgement(False, f"version {version} scores another kind of case")
        entrants.append(Entrant(scored["score"].to_numpy(), scored["alerted"].to_numpy()))
    old, new = entrants
    return judge_challenger(labels, owners(cases, labels), old, new, run.settings.promotion_rule)


def _scores(found: ScoredSlice) -> pl.DataFrame:
    return found.ranked.select("case_id", "score", "alerted")
