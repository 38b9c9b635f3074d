"""The accounts that the Transformer scores highest, over time, and what it attended to."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import EXTERNAL
from aml_pipeline.detectors.base import Scorer
from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.engine.outputs import Summary
from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.budgets import Budget
from aml_pipeline.features.sequences.layout import Role
from aml_pipeline.reports import study_charts
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.studies.cells import StudyCell
from aml_pipeline.studies.design import Variant
from aml_pipeline.studies.findings import Findings
from aml_pipeline.studies.runner import Runner
from aml_pipeline.studies.sweeps import protocol_note
from aml_pipeline.tensors.slices import PADDING
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.cells import MODEL
from aml_pipeline.training.split import SplitCases

_SCORES = "scores.parquet"
_LABELS = {1: "illicit", 0: "licit", None: "unknown"}


class InspectedCell(StudyCell):
    """Also keeps its model, and the scores of the cases whose labels it could not have seen."""

    def assess(
        self, model: Scorer, budget: Budget, validation: np.ndarray | None, folder: Path
    ) -> Summary:
        parts = SplitCases(self.run).parts(self.seed)
        unseen = parts["part"] == "test"
        if self.run.settings.split.protocol != "temporal":
            unseen |= parts["label"].is_null()
        rows = np.flatnonzero(unseen)
        pl.DataFrame({"row": rows, "score": self.score(model, rows)}).write_parquet(
            folder / _SCORES
        )
        model.save(folder / MODEL)
        return super().assess(model, budget, validation, folder)


def high_risk(runner: Runner, variants: Sequence[Variant]) -> Findings:
    run, cells = runner.run, runner.cells(variants, InspectedCell)
    runner.announce(cells)
    findings = Findings(list(runner.finish(cells).values()))
    cases = _scored_cases(run, cells).sort(
        "score", "row", "account", descending=[True, False, False]
    )
    top = cases.unique("account", keep="first", maintain_order=True)
    top = top.head(run.settings.study.top_accounts)
    accounts, clock = top["account"].to_list(), CaseTable(run).recipe().clock
    history = (
        cases.filter(pl.col("account").is_in(accounts))
        .unique(["account", "period"], keep="first", maintain_order=True)
        .sort("period", maintain_order=True)
    )
    names = {period: clock.write(period) for period in history["period"].unique()}
    history = history.select("account", pl.col("period").replace_strict(names), "case_id", "score")
    attention = _attention(run, cells, top)
    most = (
        attention.sort("attention")
        .unique("account", keep="last")
        .rows_by_key("account", named=True)
    )
    findings.tables["The highest scores, and the token with the most attention"] = [
        ["Account", "Score", "Period", "Case", "Its label", "Token", "Role", "Attention"],
        *(_line(row, names[row["period"]], most[row["account"]][0]) for row in top.to_dicts()),
    ]
    findings.frames = {"scores_over_time": history, "attention": attention}
    findings.charts = {
        "scores": partial(study_charts.top_scores, top.select("account", "score", "deviation")),
        "scores_over_time": partial(
            study_charts.by_account,
            "Highest score in each period",
            accounts,
            history,
            "period",
            "score",
        ),
        "attention": partial(
            study_charts.by_account,
            "Attention behind the highest score",
            accounts,
            attention.sort("steps_back", descending=True),
            "steps_back",
            "attention",
        ),
    }
    findings.notes.append(protocol_note(runner, findings.results))
    findings.notes.append("Only cases whose labels the model could not have seen are ranked.")
    if len(names) == 1:
        findings.notes.append("Each of these has a score in one period only.")
    return findings


def _line(case: dict[str, Any], period: str, token: dict[str, Any]) -> list[str]:
    spread = "" if case["deviation"] is None else f" ± {case['deviation']:.3f}"
    scored = [case["account"], f"{case['score']:.3f}{spread}", period, case["case_id"]]
    return [
        *scored,
        _LABELS[case["label"]],
        token["token"],
        token["role"],
        f"{token['attention']:.2f}",
    ]


def _scored_cases(run: Run, cells: Sequence[StudyCell]) -> pl.DataFrame:
    """Mean scores over seeds. A payment is listed under both accounts, and a node is its own."""
    cases, period = CaseTable(run), microseconds(run.settings.period)
    scores = pl.concat(pl.read_parquet(cell.output().path(_SCORES), glob=False) for cell in cells)
    means = scores.group_by("row").agg(pl.mean("score"), deviation=pl.std("score"))
    rows, labels = means["row"], SplitCases(run).parts(cells[0].seed)["label"]
    table = cases.table()[rows]
    means = means.with_columns(
        case_id=table["case_id"], period=table["time"] // period * period, label=labels[rows]
    )
    if not cases.kind.is_payment:
        return means.with_columns(
            account=table["account" if "account" in table.columns else "case_id"]
        )
    parties = cases.rows().select("sender", "receiver").collect()[rows]
    return pl.concat(
        means.with_columns(account=parties[side]).filter(table[f"{side}_code"] != EXTERNAL)
        for side in ("sender", "receiver")
    )


def _attention(run: Run, cells: Sequence[StudyCell], top: pl.DataFrame) -> pl.DataFrame:
    """A row for each token of each top case, with its mean share over seeds."""
    cases, data = CaseTable(run), cells[0].load_slice().aimed_at(top["row"].to_numpy())
    models = (cast(Any, load_detector(cell.output().path(MODEL))) for cell in cells)
    shares = np.mean([model.attention(data) for model in models], axis=0)
    assert data.sequences
    indices, roles = data.sequences.indices[data.targets], data.sequences.roles[data.targets]
    owners, places = real = np.nonzero(indices != PADDING)
    tokens = cases.table("case_id", "time").rename({"case_id": "id"})
    if cases.kind.has_ledger:
        tokens = cases.rows().select("id", "time").collect()
    tokens, clock = tokens[indices[real]], cases.recipe().clock
    return top[owners].select(
        "account",
        "case_id",
        steps_back=pl.Series(indices.shape[1] - 1 - places),
        token=tokens["id"],
        time=pl.Series([clock.write(time) for time in tokens["time"]]),
        role=pl.Series([Role(role).name.lower() for role in roles[real]]),
        attention=pl.Series(shares[real]),
    )
