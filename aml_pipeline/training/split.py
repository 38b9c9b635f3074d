"""Splits the cases, in separate files so that each later step depends only on what it may see."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.engine.checked import DOCS, CheckedStep
from aml_pipeline.engine.outputs import Summary
from aml_pipeline.evaluation.budgets import Budget
from aml_pipeline.evaluation.knowledge import UNKNOWN
from aml_pipeline.evaluation.splits import PARTS, TEST, Split
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.tables import ATTRIBUTE
from aml_pipeline.training.cases import END, CaseLabels, CaseTable

VISIBLE = "visible.json"  # the cases that may shape a model: how many, and until when
FITTED_UNTIL = "fitted_until.json"  # the start of the test window, if there is one
_SKIPPED = "skipped.json"  # spares an unchanged run from reading every budget


def budget_file(ratio: float, seed: int) -> str:
    return f"budget-{ratio!r}-{seed}.parquet"


def parts_file(seed: int) -> str:
    """Every case's part and label. It holds the test labels, so only evaluation reads it."""
    return f"parts-{seed}.parquet"


class SplitCases(CheckedStep):
    asset = "split"

    @property
    def _trusted(self) -> list[str]:
        source = self.run.settings.source
        return source.trusted_attributes if isinstance(source, PaymentsSource) else []

    def inputs(self) -> dict[str, Any]:
        read = {"split", "label_ratios", "seeds", "hindsight", "label_delay", "period"}
        return {
            "cases": CaseTable(self.run).output().digest(),
            "labels": CaseLabels(self.run).output().fingerprint,
            "settings": self.run.settings.model_dump(include=read),
            "source": [self.run.settings.source.format, self._trusted],
        }

    def build(self, folder: Path) -> Summary:
        from aml_pipeline.validation.split import validate_split

        settings, split = self.run.settings, self._split()
        counts = split.class_counts()
        checks = validate_split(
            counts, *self._attributes(split), self._trusted, folder / DOCS, self._customers(split)
        )
        self.write_checks(folder, checks)
        labels, skipped = pl.Series(split.labels).replace(UNKNOWN, None), {}
        for seed in settings.seeds:
            parts = pl.DataFrame(
                {"part": split.parts(seed), "label": labels, "mature": split.mature}
            )
            parts.write_parquet(folder / parts_file(seed))
            for ratio in settings.label_ratios:
                budget, name = split.budget(ratio, seed), budget_file(ratio, seed)
                budget.write_parquet(folder / name)
                skipped[name] = Budget.of(budget).reason_to_skip
        (folder / _SKIPPED).write_text(json.dumps(skipped))
        until = split.windows.visible_until if split.windows else np.iinfo(np.int64).max
        visible = {"until": until, "count": int((split.cases["time"] < until).sum())}
        (folder / FITTED_UNTIL).write_text(json.dumps(split.windows and split.windows.test_from))
        (folder / VISIBLE).write_text(json.dumps(visible))
        summary = {name: f"{bad:,} illicit, {good:,} licit" for name, (good, bad) in counts.items()}
        if split.windows:
            summary["validation_from"] = split.recipe.clock.write(split.windows.validation_from)
            summary["test_from"] = split.recipe.clock.write(split.windows.test_from)
        return {"protocol": settings.split.protocol} | summary

    def _split(self) -> Split:
        cases = CaseTable(self.run)
        end, recipe = cases.output().json(END), cases.recipe()
        table = cases.table("time") if cases.kind.is_payment else cases.table()
        return Split(table, CaseLabels(self.run).before, end, recipe, self.run.settings)

    def _attributes(self, split: Split) -> tuple[pl.DataFrame | None, np.ndarray | None]:
        """The attributes of the payments that training may learn from, with their labels."""
        cases = CaseTable(self.run)
        if not cases.kind.has_ledger:
            return None, None
        labels = self._training_labels(split)
        attributes = cases.rows().select(pl.selectors.starts_with(ATTRIBUTE)).collect()
        if cases.kind.is_party:
            from aml_pipeline.cases.accounts import party_rows

            parties = np.append(labels, UNKNOWN)[party_rows(cases.ledger(), split.cases)]
            labels = parties.max(axis=1)
        known = labels != UNKNOWN
        return attributes.filter(known) if attributes.width else attributes, labels[known]

    def _customers(self, split: Split) -> pl.DataFrame | None:
        """The cases that training may learn from, with their customers' attributes and labels."""
        if not CaseTable(self.run).kind.is_party:
            return None
        label = pl.Series("label", self._training_labels(split))
        cases = split.cases.select("account", pl.selectors.starts_with(ATTRIBUTE), label)
        return cases.filter(label != UNKNOWN)

    def _training_labels(self, split: Split) -> np.ndarray:
        is_training = split.learnable & (split.parts(self.run.settings.seeds[0]) != TEST)
        return np.where(is_training, split.learnt, UNKNOWN)

    def visible(self) -> dict[str, int]:
        return self.output().json(VISIBLE)

    def budget(self, ratio: float, seed: int) -> Budget:
        return Budget.of(pl.read_parquet(self.output().path(budget_file(ratio, seed)), glob=False))

    def every_label(self) -> Budget:
        """All that is known today, test labels included, for a model that claims no figure.

        Few runs need it, so it is not stored. It follows from this step's fingerprint.
        """
        self.output()
        return Budget.of(self._split().every_label())

    def reason_to_skip(self, ratio: float, seed: int) -> str | None:
        return self.output().json(_SKIPPED)[budget_file(ratio, seed)]

    def parts(self, seed: int) -> pl.DataFrame:
        table = pl.read_parquet(self.output().path(parts_file(seed)), glob=False)
        names = pl.Series(PARTS, dtype=pl.Enum(PARTS))
        return table.with_columns(part=names.gather(table["part"]))
