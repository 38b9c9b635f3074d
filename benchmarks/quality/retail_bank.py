"""A retail bank's customers, against the truth that its outcomes only sample."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from aml_pipeline.admission.start import start_run
from aml_pipeline.settings.home import Home
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.evaluation import Evaluation
from benchmarks.detection.intervals import compare, in_words
from benchmarks.detection.runs import SEEDS, build, cells
from benchmarks.harness import Facts, Session, require
from benchmarks.inputs import PUBLIC_DATA

_BANK = PUBLIC_DATA.resolve() / "retail_bank"
_TEST_FROM = date(2025, 10, 1)
_CASE_ID = pl.format("{}@{}", "customer_id", "period_from").alias("case_id")


class RetailBankQuality:
    """Its ratio is of the gaps to 1: at 2, ours has half of the peer's."""

    def run(self, session: Session) -> Facts:
        seeds, truth = session.repeats or SEEDS, _truth()
        name, scores = session.once(_selected_scores, session.scratch, seeds)
        ours, peer = (_judged(s, truth) for s in (scores, session.once(_peer_scores, seeds)))
        by_rules = truth.filter("by_rules")
        catch = int(by_rules["label"].sum())
        figures = compare(ours, peer, "average_precision")
        for side, predictions in (("ours", ours), ("peer", peer)):
            figures[side]["alerts"] = _alerts_for(catch, predictions)
        return figures | {"selected": name, "rules": {"alerts": len(by_rules), "catch": catch}}

    def describe(self, figures: Facts) -> str:
        rules = figures["rules"]
        lines = [
            "retail_bank, October to December: average precision against the truth; target 0.88",
            f"the rules catch {rules['catch']} with {rules['alerts']} alerts; target a tenth",
        ]
        for name, side in ((figures["selected"], "ours"), ("aggregates + LightGBM", "peer")):
            seeds = " ".join(f"{value:.3f}" for value in figures[side]["seeds"])
            alerts = " ".join(map(str, figures[side]["alerts"]))
            lines.append(f"{name}: {in_words(figures[side])}; seeds {seeds}; alerts {alerts}")
        lines.append(f"gain {in_words(figures['gain'])}; ratio of errors {figures['ratio']:.2f}")
        return "\n".join(lines)


def _selected_scores(scratch: Path, seeds: int) -> tuple[str, pl.DataFrame]:
    """The detector that a default run selects, with its `score` of each case for each seed."""
    home = Home(_BANK / "aml.yaml", scratch / "retail_bank")
    default = start_run(home, "retail_bank")
    build(default, "evaluation")
    selected = Evaluation(default).selected()[0].asset
    run = start_run(home, "retail_bank", overrides={"seeds": list(range(seeds))})
    build(run, selected)
    ids, scores = CaseTable(run).table("case_id"), []
    for cell in cells(run, selected, run.settings.label_ratios):
        scores.append(ids.with_columns(seed=cell.seed, score=cell.scores()["scores"].astype(float)))
    return selected, pl.concat(scores)


def _peer_scores(seeds: int) -> pl.DataFrame:
    from benchmarks.peers.customer_aggregates import monthly_scores

    return pl.concat(
        monthly_scores(_BANK, _TEST_FROM, seed).select(_CASE_ID, "score", seed=seed)
        for seed in range(seeds)
    )


def _truth() -> pl.DataFrame:
    """A customer's months are resampled together. A month whose truth is empty does not count."""
    truth = pl.read_csv(_BANK / "truth/customer_months.csv", try_parse_dates=True)
    alerted = pl.read_csv(_BANK / "rule_alerts.csv").select(_CASE_ID)["case_id"]
    truth = truth.filter(pl.col("period_from") >= _TEST_FROM).drop_nulls("illicit")
    return truth.select(
        _CASE_ID,
        label="illicit",
        group=pl.col("customer_id").rank("dense"),
        by_rules=_CASE_ID.is_in(alerted.implode()),
    ).with_row_index("row")


def _judged(scores: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    parts = [truth.join(p, "case_id", maintain_order="left") for p in scores.partition_by("seed")]
    require(all(len(part) == len(truth) for part in parts), "some months have no score")
    return pl.concat(parts).with_columns(flagged=pl.col("score") >= 0.5)


def _alerts_for(catch: int, predictions: pl.DataFrame) -> list[int]:
    """For each seed, how many of the highest cases hold so many illicit ones. Ties all count."""
    counts = []
    for part in predictions.partition_by("seed"):
        lowest = np.sort(part.filter(label=1)["score"].to_numpy())[-catch]
        counts.append(int((part["score"] >= lowest).sum()))
    return counts


BENCHMARK = RetailBankQuality()
