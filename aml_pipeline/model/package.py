"""A model with everything that turns raw rows into scores. Every way of scoring uses this."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import logit

from aml_pipeline.cases.build import CaseData
from aml_pipeline.detectors.base import Runtime, Scorer
from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.errors import UserError
from aml_pipeline.model.card import Card
from aml_pipeline.model.records import CARD
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.sources.tables import Tables
from aml_pipeline.tensors.slices import Slice

_DETECTOR, _PROBE, _PROBE_SCORES = "detector", "probe", "probe_scores.parquet"
_PROBE_TOLERANCE = 0.02  # in log-odds: other processors round differently


@dataclass(frozen=True)
class Scored:
    """Cases with their context. `scores` are those of `inputs.targets`."""

    data: CaseData
    inputs: Slice
    scores: np.ndarray

    def table(self) -> pl.DataFrame:
        """The targets' rows of the case table, with `row` and `score`."""
        return self.data.cases.table[self.inputs.targets].with_columns(
            row=self.inputs.targets, score=self.scores
        )


@dataclass(frozen=True)
class Package:
    card: Card
    detector: Scorer
    folder: Path | None = None  # where it was loaded from

    def score(
        self,
        tables: Tables,
        first: int = -FOREVER,
        last: int = FOREVER,
        runtime: Runtime | None = None,
    ) -> Scored:
        """The cases from time `first` to `last`, both inclusive. Other rows are their context."""
        data, inputs = self.prepare(tables, first, last)
        if not len(inputs.targets):
            return Scored(data, inputs, np.zeros(0))
        return Scored(data, inputs, self.detector.score(inputs, runtime or Runtime()))

    def prepare(self, tables: Tables, first: int, last: int) -> tuple[CaseData, Slice]:
        card = self.card
        if tables.facts.clock.dated != card.cases.clock.dated:
            kinds = ("numbers", "dates") if tables.facts.clock.dated else ("dates", "numbers")
            raise UserError("The model was trained on times written as {}, not {}.".format(*kinds))
        data = card.kind.build(tables, linked=card.hops > 0)
        time = data.cases.table["time"].to_numpy()
        context_from, start, stop = np.searchsorted(time, [first - card.context, first, last + 1])
        table = card.kind.features(data, card.plan, card.local_only, range(context_from, len(time)))
        values = table.values
        if context_from:
            # No target reaches the earlier rows, and pages that nothing touches take no memory.
            values = np.zeros((len(time), len(table.columns)), np.float32)
            values[context_from:] = table.values
        inputs = Slice(values, table.names, data.cases.edges, np.arange(start, stop), times=time)
        names = self.detector.feature_names
        inputs = replace(inputs, features=inputs.columns(names), feature_names=names)
        if card.sequence_length:
            inputs = replace(
                inputs, sequences=card.kind.sequences(data, card.plan, card.sequence_length)
            )
        return data, inputs

    def save(self, folder: Path, saved_detector: Path, probe: Tables) -> None:
        shutil.copytree(saved_detector, folder / _DETECTOR)
        (folder / CARD).write_text(self.card.model_dump_json(), encoding="utf-8")
        (folder / _PROBE).mkdir()
        probe.save(folder / _PROBE)
        pl.DataFrame({"score": self.score(probe).scores}).write_parquet(folder / _PROBE_SCORES)

    @classmethod
    def load(cls, folder: Path) -> "Package":
        """Refuses a model whose probe rows today's code scores differently."""
        card = Card.model_validate_json((folder / CARD).read_bytes())
        probe = Tables.load(folder / _PROBE)
        if card.plan and card.ledger_start is None:
            # Older cards do not say when their ledger began, but a probe holds its first case.
            card = card.model_copy(update={"ledger_start": probe["payments"]["time"].min()})
        package = cls(card, load_detector(folder / _DETECTOR), folder)
        then = pl.read_parquet(folder / _PROBE_SCORES, glob=False)["score"].to_numpy()
        now = package.score(probe).scores
        odds = [logit(scores.clip(1e-9, 1 - 1e-9)) for scores in (then, now)]
        if len(then) != len(now) or not np.allclose(odds[0], odds[1], 0, _PROBE_TOLERANCE):
            raise UserError(
                f"This release scores the probe rows of the model in {folder} differently from "
                "the release that trained it. Go back to that release, or train again and run "
                "`aml promote --force`."
            )
        return package
