"""Draws an audit sample, and records the draw."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np
import polars as pl

from aml_pipeline.evaluation.audit.answers import verdicts_on
from aml_pipeline.evaluation.audit.design import draw
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.samples import EARLIER, FRAME, SHEET
from aml_pipeline.model.summaries import SampleSummary, Stratum
from aml_pipeline.scoring.audit_frame import ScoredCases
from aml_pipeline.scoring.review import subjects_of
from aml_pipeline.training.audit import verdicts_about
from aml_pipeline.training.tables import ValidatedTables


def draw_sample(
    scored: ScoredCases,
    cases: pl.DataFrame,
    size: int,
    seed: int | None,
    labelled: str,
    write_sheet: Callable[[pl.DataFrame], None],
) -> SampleSummary:
    """Draws from `cases`, a frame of `scored`. A sheet that cannot be written leaves no record.

    Without a `seed`, nobody can know beforehand which cases will be drawn.
    """
    run, seed = scored.run, secrets.randbits(32) if seed is None else seed
    samples = Archive.of(run).samples
    with samples.lock:
        # The estimates need independent draws, also where two were given the same seed.
        rng = np.random.default_rng([seed, len(samples.all()) + 1])
        frame = draw(cases, size, rng)
        drawn = frame.filter("drawn")["case_id"]
        shuffled = drawn.gather(rng.permutation(len(drawn)))
        sheet = subjects_of(
            shuffled, kind_of(scored.recipe), labelled, ValidatedTables(run).between
        )
        labels, verdicts_by_file = verdicts_about(run, sheet["id"])
        periods = frame.select(first=pl.min("period"), last=pl.max("period")).row(0)
        summary: SampleSummary = {
            "purpose": "audit",
            "seed": seed,
            "cases": len(frame),
            "drawn": len(drawn),
            "span": [scored.recipe.clock.write(period) for period in periods],
            "models": sorted(frame["model"].unique()),
            "strata": _strata(frame),
            "verdicts_by_file": verdicts_by_file,
        }

        def write(folder: Path) -> None:
            frame.drop("model").write_parquet(folder / FRAME)
            sheet.write_parquet(folder / SHEET)
            verdicts_on(sheet, labels).write_parquet(folder / EARLIER)

        write_sheet(sheet)
        return samples.append(summary, write).summary


def _strata(frame: pl.DataFrame) -> list[Stratum]:
    strata = frame.group_by("stratum").agg(
        pl.first("flagged", "disputed"),
        lowest_score=pl.min("score"),
        highest_score=pl.max("score"),
        cases=pl.len(),
        drawn=pl.sum("drawn"),
        chance=pl.first("chance"),
    )
    return cast(list[Stratum], strata.sort("stratum").drop("stratum").to_dicts())
