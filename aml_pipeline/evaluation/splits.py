"""Which part each case belongs to, and which labels each budget may use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.windows import Windows, choose_windows
from aml_pipeline.settings.clock import DAY, microseconds
from aml_pipeline.settings.pipeline import Settings

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
UNKNOWN = -1
_LARGEST_RANDOM_BUDGET = 0.8
_VALIDATE_EVERY = 4
_UNCOUNTED_VALIDATION = 0.1  # of the labels, under the random protocol


@dataclass(frozen=True)
class Split:
    cases: pl.DataFrame
    labels_before: Callable[[int | None], pl.DataFrame]  # as they stood then; None for today
    data_end: int  # the time of the latest row in the source
    recipe: CaseRecipe
    settings: Settings

    @cached_property
    def _time(self) -> np.ndarray:
        return self.cases["time"].to_numpy()

    @cached_property
    def _as_of(self) -> int | None:
        moment = self.settings.split.as_of
        return None if moment is None else self.recipe.clock.read(moment, "split.as_of")

    @cached_property
    def _mature_at(self) -> np.ndarray:
        return self._time + microseconds(self.settings.label_delay or "0")

    @cached_property
    def mature(self) -> np.ndarray:
        """A verdict that came early still waits for its period, or early ones would dominate."""
        now = self.data_end if self._as_of is None else self._as_of
        return self._mature_at < _end_of_day(now)

    @cached_property
    def windows(self) -> Windows | None:
        if self.settings.split.protocol != "temporal":
            return None
        return choose_windows(self._time[self.mature], self.recipe, self.settings)

    def _labels(self, before: int | None, among: np.ndarray) -> np.ndarray:
        known, labels = self.labels_before(before), np.full(len(self.cases), UNKNOWN, np.int8)
        labels[known["row"].to_numpy()] = known["label"].to_numpy()
        labels[~among] = UNKNOWN
        return labels

    @cached_property
    def labels(self) -> np.ndarray:
        """Each case's latest label, or UNKNOWN where it has none that is mature."""
        return self._labels(None if self._as_of is None else _end_of_day(self._as_of), self.mature)

    @cached_property
    def learnt(self) -> np.ndarray:
        """The labels that a budget may hold, outside the test: as known when the test began."""
        if not self.windows:
            return self.labels
        start = self.windows.test_from
        in_time = (self._mature_at < start) & self.windows.clear_of_next_window(self._time)
        return self._labels(start, in_time)

    @cached_property
    def learnable(self) -> np.ndarray:
        return self.learnt != UNKNOWN

    @property
    def _counts_validation(self) -> bool:
        return self.settings.split.ratio_counts == "all"

    def parts(self, seed: int) -> np.ndarray:
        if self.windows:
            return self.windows.parts(self._time)
        if self.settings.split.protocol == "given":
            return self._given_parts()
        # Unlabelled cases stay in train: they feed pretraining.
        parts = np.where(self.labels == UNKNOWN, TRAIN, TEST).astype(np.int8)
        for members in self._random_budget(max(self.settings.label_ratios), seed):
            parts[members] = TRAIN
            if self._counts_validation:
                parts[members[_VALIDATE_EVERY - 1 :: _VALIDATE_EVERY]] = VALIDATION
        if not self._counts_validation:
            for members in self._shuffled_classes(self.learnable, seed, TRAIN):
                parts[members[::-1][: int(_UNCOUNTED_VALIDATION * len(members))]] = VALIDATION
        return parts

    def budget(self, ratio: float, seed: int) -> pl.DataFrame:
        """row, label, part and counted of every usable label. A smaller ratio gives a subset."""
        parts = self.parts(seed)
        if self.settings.split.protocol == "random":
            drawn = self._random_budget(ratio, seed)
        else:
            strata = [
                members
                for part in (TRAIN, VALIDATION)
                for members in self._shuffled_classes(self.learnable & (parts == part), seed, part)
            ]
            drawn = [members[: _share(ratio, members)] for members in strata]
        rows = np.sort(np.concatenate(drawn))
        if not self._counts_validation:
            rows = np.union1d(rows, np.flatnonzero(self.learnable & (parts == VALIDATION)))
        table = pl.DataFrame({"row": rows, "label": self.learnt[rows], "part": parts[rows]})
        return table.with_columns(counted=(pl.col("part") == TRAIN) | self._counts_validation)

    def every_label(self) -> pl.DataFrame:
        """row, label and part of all that is known today. The last quarter in time validates."""
        rows = np.flatnonzero(self.labels != UNKNOWN)
        time = self._time[rows]
        parts = np.full(len(rows), TRAIN, np.int8)
        if len(rows):
            parts[time > time[len(rows) - 1 - len(rows) // _VALIDATE_EVERY]] = VALIDATION
        return pl.DataFrame({"row": rows, "label": self.labels[rows], "part": parts})

    def class_counts(self) -> dict[str, tuple[int, int]]:
        """(licit, illicit) of each part."""
        parts = self.parts(self.settings.seeds[0])
        groups = {name: self.learnable & (parts == part) for part, name in enumerate(PARTS[:TEST])}
        if self.settings.split.protocol == "random":
            groups = {"the largest label budget": groups["train"] | groups["validation"]}
        elif not groups["validation"].any():
            del groups["validation"]
        groups["test"] = parts == TEST
        labels = np.where(parts == TEST, self.labels, self.learnt)
        return {
            name: (int(np.sum(labels[mask] == 0)), int(np.sum(labels[mask] == 1)))
            for name, mask in groups.items()
        }

    def _random_budget(self, ratio: float, seed: int) -> list[np.ndarray]:
        largest = _LARGEST_RANDOM_BUDGET - (0 if self._counts_validation else _UNCOUNTED_VALIDATION)
        return [
            members[: min(_share(ratio, members), int(largest * len(members)))]
            for members in self._shuffled_classes(self.learnable, seed, TRAIN)
        ]

    def _shuffled_classes(self, among: np.ndarray, seed: int, part: int) -> list[np.ndarray]:
        return [
            np.random.default_rng([seed, part, label]).permutation(
                np.flatnonzero(among & (self.learnt == label))
            )
            for label in (0, 1)
        ]

    def _given_parts(self) -> np.ndarray:
        if "part" not in self.cases.columns or not self.cases["part"].count():
            raise UserError(
                "split.protocol is given, but the data has no parts. Name a graph's column of "
                "them in nodes.part, or choose the temporal or the random protocol."
            )
        stray = self.cases.filter(self.cases["part"].is_null() & pl.Series(self.labels != UNKNOWN))
        if len(stray):
            raise UserError(
                f"{len(stray):,} labelled nodes have no part, such as {stray['case_id'][0]!r}. "
                "Give each train, validation or test."
            )
        parts = self.cases["part"].fill_null("train").cast(pl.Enum(PARTS))
        return parts.to_physical().cast(pl.Int8).to_numpy()


def _end_of_day(time: int) -> int:
    return (time // DAY + 1) * DAY


def _share(ratio: float, members: np.ndarray) -> int:
    return int(ratio * len(members) + 0.5)
