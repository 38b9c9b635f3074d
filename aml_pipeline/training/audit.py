"""A dataset's audit samples, with the answers that its labels hold today."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.audit.answers import Draw, find_answers
from aml_pipeline.evaluation.audit.pooling import pool
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.samples import EARLIER, SHEET, audit_samples, scan_frame
from aml_pipeline.model.summaries import SampleRecord
from aml_pipeline.settings.clock import DAY, FOREVER
from aml_pipeline.training.tables import ValidatedTables


@dataclass(frozen=True)
class Audit:
    """An answer is a review of the case itself, so it counts at once and waits for no maturity."""

    run: Run

    @classmethod
    def of(cls, run: Run) -> "Audit":
        return run.remember("audit", lambda: cls(run))

    @cached_property
    def returned(self) -> list[tuple[SampleRecord, pl.DataFrame]]:
        """Each sample that has any answer, with the `case_id` and `label` of its answers."""
        samples = audit_samples(Archive.of(self.run))
        if not samples:
            return []
        draws = [_draw_of(sample) for sample in samples]
        ids = pl.concat(draw.sheet["id"] for draw in draws)
        found = find_answers(draws, *verdicts_about(self.run, ids))
        return [(sample, own) for sample, own in zip(samples, found, strict=True) if len(own)]

    def inputs(self) -> list[tuple[str, list[tuple[str, int]]]]:
        """For a step's fingerprint. A draw alone changes nothing, so it disturbs no run."""
        return [(sample.digest(), own.sort("case_id").rows()) for sample, own in self.returned]

    @cached_property
    def cases(self) -> pl.DataFrame:
        """Every case that the answers speak for, as `pool` describes it."""
        return pool([(scan_frame(sample), own) for sample, own in self.returned])


def verdicts_about(run: Run, ids: pl.Series) -> tuple[pl.DataFrame, dict[str, int]]:
    """Every verdict on these ids, and how many verdicts each file holds in all."""
    tables, as_of = ValidatedTables(run), run.settings.split.as_of
    clock = tables.load(labels=pl.LazyFrame.clear).facts.clock
    end = FOREVER if as_of is None else clock.read(as_of, "split.as_of") + DAY
    is_known = (pl.col("known_at") < end).fill_null(True)
    named = tables.load(
        labels=lambda rows: rows.filter(is_known, pl.col("id").is_in(ids.implode()))
    )
    counts = tables.load(labels=lambda rows: rows.filter(is_known).group_by("file").len())
    return named["labels"], dict(counts["labels"].sort("file").iter_rows())


def _draw_of(sample: SampleRecord) -> Draw:
    sheet, earlier = (pl.read_parquet(sample.path(name), glob=False) for name in (SHEET, EARLIER))
    return Draw(scan_frame(sample), sheet, earlier, sample.summary["verdicts_by_file"])
