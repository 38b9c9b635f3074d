"""Which part each case belongs to, and which labels each budget may use."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.windows import Windows, choose_windows
from aml_pipeline.settings.clock import DAY, Clock, microseconds
from aml_pipeline.settings.pipeline import Settings

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
UNKNOWN = -1
_LARGEST_RANDOM_BUDGET = 0.8
_VALIDATE_EVERY = 4


@dataclass(frozen=True)
class Split:
    cases: pl.DataFrame
    case_labels: pl.DataFrame
    data_end: int  # the time of the latest row in the source
    clock: Clock
    settings: Settings

    @cached_property
    def _time(self) -> np.ndarray:
        return self.cases["time"].to_numpy()

    @cached_property
    def _as_of(self) -> int:
        if self.settings.split.as_of is not None:
            return self.clock.read(self.settings.split.as_of, "split.as_of")
        latest_verdict = self.case_labels["known_at"].drop_nulls().to_numpy()
        return (int(latest_verdict.max(initial=self.data_end)) // DAY + 1) * DAY - 1

    @cached_property
    def _mature_at(self) -> np.ndarray:
        return self._time + microseconds(self.settings.label_delay or "0")

    @cached_property
    def _usable_at(self) -> np.ndarray:
        """A verdict that came early still waits for its period, or early ones would dominate."""
        usable_at = self._mature_at.copy()
        dated = self.case_labels.drop_nulls("known_at")
        rows = dated["row"].to_numpy()
        usable_at[rows] = np.maximum(usable_at[rows], dated["known_at"].to_numpy())
        return usable_at

    @cached_property
    def windows(self) -> Windows | None:
        if self.settings.split.protocol != "temporal":
            return None
        return choose_windows(self._time[self._mature_at <= self._as_of], self.clock, self.settings)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each case's label, or UNKNOWN where it has none that is mature."""
        labels = np.full(len(self.cases), UNKNOWN, np.int8)
        labels[self.case_labels["row"].to_numpy()] = self.case_labels["label"].to_numpy()
        labels[self._usable_at > self._as_of] = UNKNOWN
        return labels

    @cached_property
    def learnable(self) -> np.ndarray:
        """The labelled cases that a budget may hold, unless their part is the test."""
        known = self.labels != UNKNOWN
        if not self.windows:
            return known
        in_time = self._usable_at < self.windows.test_from
        return known & in_time & self.windows.clear_of_next_window(self._time)

    def parts(self, seed: int) -> np.ndarray:
        if self.windows:
            return self.windows.parts(self._time)
        if self.settings.split.protocol == "given":
            return self._given_parts()
        # Unlabelled cases stay in train: they feed pretraining.
        parts = np.where(self.labels == UNKNOWN, TRAIN, TEST).astype(np.int8)
        for members in self._random_budget(max(self.settings.label_ratios), seed):
            parts[members] = TRAIN
            parts[members[_VALIDATE_EVERY - 1 :: _VALIDATE_EVERY]] = VALIDATION
        return parts

    def budget(self, ratio: float, seed: int) -> pl.DataFrame:
        """row, label and part of every label that may be used. A smaller ratio gives a subset."""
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
        return pl.DataFrame({"row": rows, "label": self.labels[rows], "part": parts[rows]})

    def class_counts(self) -> dict[str, tuple[int, int]]:
        """(licit, illicit) of each part that has to hold both."""
        parts = self.parts(self.settings.seeds[0])
        groups = {name: self.learnable & (parts == part) for part, name in enumerate(PARTS[:TEST])}
        if self.settings.split.protocol == "random":
            groups = {"the largest label budget": groups["train"] | groups["validation"]}
        elif not groups["validation"].any():
            del groups["validation"]
        groups["test"] = parts == TEST
        return {
            name: (int(np.sum(self.labels[mask] == 0)), int(np.sum(self.labels[mask] == 1)))
            for name, mask in groups.items()
        }

    def _random_budget(self, ratio: float, seed: int) -> list[np.ndarray]:
        return [
            members[: min(_share(ratio, members), int(_LARGEST_RANDOM_BUDGET * len(members)))]
            for members in self._shuffled_classes(self.learnable, seed, TRAIN)
        ]

    def _shuffled_classes(self, among: np.ndarray, seed: int, part: int) -> list[np.ndarray]:
        return [
            np.random.default_rng([seed, part, label]).permutation(
                np.flatnonzero(among & (self.labels == label))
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


def _share(ratio: float, members: np.ndarray) -> int:
    return int(ratio * len(members) + 0.5)
