"""Compares the selected model with the bank's rules, on the test window."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aml_pipeline.cases.owners import owners
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Markdown, Outcome
from aml_pipeline.evaluation.against_rules import AgainstRules
from aml_pipeline.evaluation.metrics import IS_TESTED
from aml_pipeline.reports.rules_comparison import comparison_text
from aml_pipeline.sources.formats import files_beside_ledger
from aml_pipeline.tracking.tracked import TrackedStep
from aml_pipeline.training.cases import CaseLabels, CaseTable
from aml_pipeline.training.cells import Cell
from aml_pipeline.training.evaluation import Evaluation
from aml_pipeline.training.origins import case_origins, reviewed_for_us
from aml_pipeline.training.rule_alerts import FIRED, RuleAlerts, rules_of
from aml_pipeline.training.split import SplitCases

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun

ASSET = "rules_comparison"
_CASES, _BASIS, _READ = "cases.parquet", "basis.json", "read.json"
_TEXT, _FIGURES = "comparison.md", "comparison.json"


def what_is_read(run: Run) -> dict[str, Any]:
    """The files and the settings of the rules and the labels, as JSON values."""
    source = run.settings.source
    files = [run.sources[str(path)] for path in files_beside_ledger(source, labels=True)]
    # The digests stand for the place, and still hold when the home moves.
    ignored = {table: {"path", "sql", "miss_rate"} for table in ("rules", "labels")}
    read = {"rules", "labels", "illicit_values", "licit_values", "unknown_values"}
    settings = source.model_dump(mode="json", include=read, exclude=ignored)
    return {"files": sorted(files)} | settings


@dataclass(frozen=True)
class StoredComparison:
    """All that a comparison rests on, so that another miss rate needs no run."""

    basis: dict[str, Any]
    cases: pl.DataFrame

    @classmethod
    def load(cls, output: Output) -> "StoredComparison":
        return cls(output.json(_BASIS), pl.read_parquet(output.path(_CASES), glob=False))

    @property
    def obstacle(self) -> str | None:
        """Why nothing could be compared."""
        return self.basis.get("obstacle")

    def against_rules(self, miss_rate: float) -> AgainstRules:
        held_out = np.array(self.basis["held_out_scores"])
        return AgainstRules(self.cases, held_out, miss_rate, self.basis["fewest"])

    def answer(self, miss_rate: float) -> dict[str, Any]:
        if self.obstacle:
            return {"obstacle": self.obstacle}
        return self.basis["scope"] | self.against_rules(miss_rate).figures()


def is_current(output: Output, run: Run) -> bool:
    return bool(output.json(_READ) == what_is_read(run))


class RulesComparison(TrackedStep):
    asset = ASSET

    def params(self) -> dict[str, Any]:
        return {"miss_rate": rules_of(self.run.settings.source).miss_rate}

    def inputs(self) -> dict[str, Any]:
        return self.params() | {
            "evaluation": Evaluation(self.run).output().fingerprint,
            "labels": CaseLabels(self.run).output().fingerprint,
            "rules": RuleAlerts(self.run).output().digest(FIRED),
            "read": what_is_read(self.run),
        }

    def compute(self, folder: Path, reporter: Reporter) -> Summary:
        stored = self._gather()
        answer = stored.answer(self.params()["miss_rate"])
        stored.cases.write_parquet(folder / _CASES)
        written = {_BASIS: stored.basis, _READ: what_is_read(self.run), _FIGURES: answer}
        for name, content in written.items():
            (folder / name).write_text(json.dumps(content))
        (folder / _TEXT).write_text(comparison_text(answer), encoding="utf-8")
        if stored.obstacle:
            self.run.log(stored.obstacle)
            return {"obstacle": stored.obstacle}
        return {
            "alerted_by_rules": answer["rules"]["cases"],
            "confirmed": answer["rules"]["confirmed"],
            "found_at_their_volume": answer["at_volume"][0]["found"]["count"],
            "droppable": answer["droppable"]["dropped"]["count"],
            "confirmed_among_droppable": answer["droppable"]["missed"]["count"],
            "new_and_unverified": answer["new"]["unverified"],
        }

    def answer(self) -> dict[str, Any]:
        return self.output().json(_FIGURES)

    def _gather(self) -> StoredComparison:
        settings = self.run.settings
        if settings.split.protocol != "temporal":
            return _obstructed(
                f"Under the {settings.split.protocol} protocol, no period is free of training "
                "labels, so the model cannot be compared with the rules. Set `split.protocol: "
                "temporal`."
            )
        cell, result = Evaluation(self.run).selected()
        cases = self._cases(cell, result["predictions"])
        is_ruled = pl.col("scenarios").is_not_null()
        # Where the rules' export has ended, every alert of the model would look new.
        known = cases.filter(is_ruled)["time"]
        tested = cases.filter(IS_TESTED, pl.col("time").is_between(known.min(), known.max()))
        volume = len(tested.filter(is_ruled))
        if not volume:
            return _obstructed(
                "The rules alerted no mature case of the test window, so there is nothing to "
                "compare. Export their later alerts, or set an earlier `split.test_from`."
            )
        tested = tested.with_columns(
            party=owners(tested, tested["label"].fill_null(0).to_numpy()),
            rank=pl.col("score").rank("ordinal", descending=True),
        )
        shown = tested.filter(is_ruled | pl.col("alerted") | (pl.col("rank") <= volume))
        clock = CaseTable(self.run).recipe().clock
        first = tested["start" if "start" in tested.columns else "time"][0]
        scope = {
            "model": cell.run_name,
            "scores": "test predictions",
            "protocol": settings.split.protocol,
            "from": clock.write(first),
            "cases": len(tested),
        }
        basis = {
            "scope": scope,
            "held_out_scores": _held_out_scores(cell, cases["scenarios"].is_not_null()),
            "fewest": settings.promotion_rule.min_illicit,
        }
        columns = "case_id", "party", "score", "rank", "alerted", "outcome", "scenarios", "for_us"
        return StoredComparison(basis, shown.select(columns))

    def _cases(self, cell: Cell, predictions: str) -> pl.DataFrame:
        """Every case, with the evaluated model's score. An unchecked champion has seen them all."""
        run, file = self.run, Evaluation(self.run).output().path(predictions)
        scored = pl.read_parquet(file, columns=["score", "alerted"], glob=False)
        table = CaseTable(run).table().drop("part", strict=False)
        cases = table.hstack(SplitCases(run).parts(cell.seed)).hstack(scored).with_row_index("row")
        fired = RuleAlerts(run).fired().group_by("row").agg(scenarios="scenario")
        # Silence is no review, even where it is read as licit.
        is_cleared = (pl.col("label") == 0) & case_origins(run).is_not_null()
        outcome = (
            pl.when(pl.col("label") == 1)
            .then(pl.lit("confirmed"))
            .when(is_cleared)
            .then(pl.lit("cleared"))
            .otherwise(pl.lit("open"))
        )
        return cases.join(fired, "row", "left", maintain_order="left").with_columns(
            outcome=outcome, for_us=pl.col("row").is_in(reviewed_for_us(run).implode())
        )

    def log_output(self, tracked: "TrackedRun", output: Output) -> None:
        super().log_output(tracked, output)
        for name in (_TEXT, _FIGURES):
            tracked.log_file(output.path(name))

    def materialise(self) -> Outcome:
        outcome = super().materialise()
        text = Markdown(self.output().path(_TEXT).read_text("utf-8"))
        return replace(outcome, metadata={"comparison": text} | outcome.metadata)


def _obstructed(obstacle: str) -> StoredComparison:
    return StoredComparison({"obstacle": obstacle}, pl.DataFrame(schema={"case_id": pl.String}))


def _held_out_scores(cell: Cell, is_ruled: pl.Series) -> list[float]:
    """Validation's scores of the rules' confirmed cases, on which the cut is chosen."""
    scores, budget = cell.scores().get("validation"), cell.budget()
    if scores is None:
        return []
    held_out = budget.validation or budget.everything
    return scores[(held_out.labels == 1) & is_ruled.to_numpy()[held_out.rows]].tolist()
