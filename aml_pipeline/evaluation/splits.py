"""Which part each case belongs to, and which labels each budget may use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.knowledge import UNKNOWN, Knowledge
from aml_pipeline.evaluation.windows import Windows, choose_windows
from aml_pipeline.settings.clock import DAY, microseconds
from aml_pipeline.settings.pipeline import Settings

PARTS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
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
    def _accounts(self) -> np.ndarray:
        """The number of each case's account or node, where those have several cases."""
        return self.cases["account_code"].to_numpy()

    def _knowledge(self, moment: int, labelled: pl.DataFrame) -> Knowledge:
        delay = microseconds(self.settings.label_delay or "0")
        return Knowledge.at(moment, self._time, labelled, delay)

    @cached_property
    def _today(self) -> Knowledge:
        as_of = self.settings.split.as_of
        if as_of is None:
            return self._knowledge(_end_of_day(self.data_end), self.labels_before(None))
        moment = _end_of_day(self.recipe.clock.read(as_of, "split.as_of"))
        return self._knowledge(moment, self.labels_before(moment))

    @cached_property
    def _in_training(self) -> Knowledge:
        """What training may know: under the temporal protocol, all from before the test."""
        if not self.windows:
            return self._today
        start = self.windows.test_from
        return self._knowledge(start, self.labels_before(start))

    @property
    def mature(self) -> np.ndarray:
        return self._today.mature

    @cached_property
    def windows(self) -> Windows | None:
        if self.settings.split.protocol != "temporal":
            return None
        times = self._time[self.mature]
        return choose_windows(times, self._today.delay, self.recipe, self.settings)

    @cached_property
    def labels(self) -> np.ndarray:
        """The labels that figures are measured on: the latest, and UNKNOWN until mature."""
        labels = np.where(self.mature, self._today.labels, UNKNOWN)
        if self.settings.split.protocol != "random" and self._today.open_ended.any():
            # Such a verdict covers the test too, where it would only test the memory.
            account, tested = self._accounts, self._set_aside()
            teaches = self.learnable & ~tested & self._in_training.open_ended
            labels[np.isin(account, account[teaches]) & self._today.open_ended & tested] = UNKNOWN
        return labels

    def _set_aside(self) -> np.ndarray:
        """The cases that the test window or the given parts keep for the test."""
        if self.windows:
            return self._time >= self.windows.test_from
        if "part" not in self.cases.columns:
            return np.zeros(len(self.cases), bool)
        return self.cases["part"].eq_missing("test").to_numpy()

    @cached_property
    def learnt(self) -> np.ndarray:
        """The labels that a budget may hold, outside the test: as known when the test began."""
        if not self.windows:
            return self._in_training.labels
        in_time = self._time < self.windows.test_from
        in_time &= self.windows.clear_of_next_window(self._time)
        return np.where(in_time, self._in_training.labels, UNKNOWN)

    @cached_property
    def learnable(self) -> np.ndarray:
        return self.learnt != UNKNOWN

    @property
    def _counts_validation(self) -> bool:
        return self.settings.split.ratio_counts == "all"

    def parts(self, seed: int) -> np.ndarray:
        if self.settings.split.protocol == "given":
            return self._given_parts()
        parts = self.windows.parts(self._time) if self.windows else self._random_parts(seed)
        # Verdicts that came early are mostly reports, so nothing is chosen or measured on them.
        parts[self.learnable & ~self._in_training.mature] = TRAIN
        return parts

    def _random_parts(self, seed: int) -> np.ndarray:
        # Unlabelled cases stay in train: they feed pretraining.
        parts = np.where(self.labels == UNKNOWN, TRAIN, TEST).astype(np.int8)
        for members in self._random_budget(max(self.settings.label_ratios), seed):
            parts[members] = TRAIN
            if self._counts_validation:
                validates = self._draw_numbers(members) % _VALIDATE_EVERY == 0
                parts[members[validates]] = VALIDATION
        if not self._counts_validation:
            for members in self._shuffled_classes(self.learnable, seed, TRAIN):
                count = int(_UNCOUNTED_VALIDATION * len(members))
                parts[self._first_accounts(members[::-1], count)] = VALIDATION
        return parts

    def budget(self, ratio: float, seed: int) -> pl.DataFrame:
        """row, label, part, mature and counted of its labels. A smaller ratio gives a subset."""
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
        return table.with_columns(
            mature=self._in_training.mature[rows],
            counted=(pl.col("part") == TRAIN) | self._counts_validation,
        )

    def every_label(self) -> pl.DataFrame:
        """row, label, part and mature of all that is known today.

        The last quarter in time of the mature labels validates.
        """
        rows = np.flatnonzero(self._today.labels != UNKNOWN)
        table = pl.DataFrame(
            {"row": rows, "label": self._today.labels[rows], "mature": self.mature[rows]}
        )
        time = pl.lit(pl.Series(self._time[rows]))
        cut = time.filter("mature").quantile(1 - 1 / _VALIDATE_EVERY, "lower")
        return table.with_columns(
            part=pl.when(pl.col("mature") & (time > cut)).then(VALIDATION).otherwise(TRAIN)
        )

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
            self._first_accounts(members, min(_share(ratio, members), int(largest * len(members))))
            for members in self._shuffled_classes(self.learnable, seed, TRAIN)
        ]

    @property
    def _draws_accounts(self) -> bool:
        """A random split keeps an account's or a node's cases together, as they are much alike."""
        recurs = bool(self.recipe.review_period) or self.recipe.per_time
        return self.settings.split.protocol == "random" and recurs

    def _draw_numbers(self, members: np.ndarray) -> np.ndarray:
        """Which draw, from 1, brought each of the shuffled members."""
        drawn = self._accounts[members] if self._draws_accounts else members
        return np.cumsum(np.diff(drawn, prepend=-1) != 0)

    def _first_accounts(self, members: np.ndarray, count: int) -> np.ndarray:
        """The first `count` members, and the rest of the last one's account."""
        if self._draws_accounts and count:
            account = self._accounts[members]
            count += int(np.sum(account[count:] == account[count - 1]))
        return members[:count]

    def _shuffled_classes(self, among: np.ndarray, seed: int, part: int) -> list[np.ndarray]:
        classes, drawn_as = [], self.learnt
        if self._draws_accounts:
            # One that is ever illicit is drawn among the illicit, with its licit cases too.
            drawn_as = np.isin(self._accounts, self._accounts[self.learnt == 1])
        for label in (0, 1):
            rng = np.random.default_rng([seed, part, label])
            members = np.flatnonzero(among & (drawn_as == label))
            if self._draws_accounts:
                place = rng.permutation(self._accounts.max() + 1)[self._accounts[members]]
                classes.append(members[np.argsort(place, kind="stable")])
            else:
                classes.append(rng.permutation(members))
        return classes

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
        if "test" not in self.cases["part"]:
            raise UserError("split.protocol is given, but no node's part is test. Give some that.")
        parts = self.cases["part"].fill_null("train").cast(pl.Enum(PARTS))
        return parts.to_physical().cast(pl.Int8).to_numpy()


def _end_of_day(time: int) -> int:
    return (time // DAY + 1) * DAY


def _share(ratio: float, members: np.ndarray) -> int:
    return int(ratio * len(members) + 0.5)
