"""A dataset's audit samples, with the answers that its labels hold today."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.audit.answers import (
    Draw,
    find_answers,
    overturned_labels,
    returned_verdicts,
)
from aml_pipeline.evaluation.audit.pooling import pool
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.samples import EARLIER, SHEET, audit_samples, scan_frame
from aml_pipeline.model.summaries import SampleRecord
from aml_pipeline.settings.clock import DAY, FOREVER
from aml_pipeline.training.tables import ValidatedTables

_ANSWER = pl.Schema({"case_id": pl.String(), "file": pl.String(), "label": pl.Int8()})


@dataclass(frozen=True)
class Audit:
    """An answer is a review of the case itself, so it counts at once and waits for no maturity."""

    run: Run

    @classmethod
    def of(cls, run: Run) -> "Audit":
        return run.remember("audit", lambda: cls(run))

    @cached_property
    def _samples(self) -> list[SampleRecord]:
        return audit_samples(Archive.of(self.run))

    @cached_property
    def _evidence(self) -> tuple[list[Draw], pl.DataFrame, dict[str, int]]:
        """What `find_answers` takes. There must be a sample."""
        draws = [_draw_of(sample) for sample in self._samples]
        return draws, *verdicts_about(self.run, pl.concat(draw.sheet["id"] for draw in draws))

    @cached_property
    def _verdicts(self) -> list[tuple[Draw, pl.DataFrame]]:
        if not self._samples:
            return []
        return list(zip(self._evidence[0], returned_verdicts(*self._evidence), strict=True))

    @cached_property
    def returned(self) -> list[tuple[SampleRecord, pl.DataFrame]]:
        """Each sample that has any answer, with the `case_id` and `label` of its answers."""
        found = find_answers(*self._evidence) if self._samples else []
        return [(sample, own) for sample, own in zip(self._samples, found, strict=True) if len(own)]

    def supplied(self) -> pl.DataFrame:
        """The `case_id`, `file` and `label` of each answer, unless its file said so before."""
        key = _ANSWER.names()
        new = [own.select(key).join(draw.earlier, key, "anti") for draw, own in self._verdicts]
        return pl.concat([_ANSWER.to_frame(), *new]).unique()

    def overturned(self) -> set[int]:
        """The labels that an answer has shown other verdicts to give wrongly."""
        found = [overturned_labels(draw, own, self._evidence[1]) for draw, own in self._verdicts]
        return set().union(*found)

    def inputs(self) -> list[tuple[str, list[tuple[str, int]]]]:
        """For a step's fingerprint. A draw alone changes nothing, so it disturbs no run."""
        return [(sample.digest(), own.sort("case_id").rows()) for sample, own in self.returned]

    @cached_property
    def cases(self) -> pl.DataFrame:
        """Every case that the answers speak for, as `pool` describes it."""
        return pool([(scan_frame(sample), own) for sample, own in self.returned])


def end_of_knowledge(run: Run) -> int:
    """Verdicts from this time on are left out, as `split.as_of` asks."""
    as_of = run.settings.split.as_of
    clock = ValidatedTables(run).load(labels=pl.LazyFrame.clear).facts.clock
    return FOREVER if as_of is None else clock.read(as_of, "split.as_of") + DAY


def verdicts_about(run: Run, ids: pl.Series) -> tuple[pl.DataFrame, dict[str, int]]:
    """Every verdict on these ids, and how many verdicts each file holds in all."""
    tables = ValidatedTables(run)
    is_known = (pl.col("known_at") < end_of_knowledge(run)).fill_null(True)
    named = tables.load(
        labels=lambda rows: rows.filter(is_known, pl.col("id").is_in(ids.implode()))
    )
    counts = tables.load(labels=lambda rows: rows.filter(is_known).group_by("file").len())
    return named["labels"], dict(counts["labels"].sort("file").iter_rows())


def _draw_of(sample: SampleRecord) -> Draw:
    sheet, earlier = (pl.read_parquet(sample.path(name), glob=False) for name in (SHEET, EARLIER))
    return Draw(scan_frame(sample), sheet, earlier, sample.summary["verdicts_by_file"])
