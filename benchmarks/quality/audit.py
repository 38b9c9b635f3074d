"""How often an audit's intervals cover the truth of a retail bank, and how wide they are."""

from pathlib import Path

import numpy as np
import polars as pl

from aml_pipeline.admission.start import start_run
from aml_pipeline.evaluation.audit.design import draw
from aml_pipeline.evaluation.audit.estimates import Population, estimate
from aml_pipeline.evaluation.audit.pooling import pool
from aml_pipeline.settings.home import Home
from aml_pipeline.training.evaluation import Evaluation
from benchmarks.detection.runs import build
from benchmarks.harness import Facts, Session, require
from benchmarks.inputs import PUBLIC_DATA

_BANK = PUBLIC_DATA.resolve() / "retail_bank"
_SAMPLES, _SIZE = 200, 600
_LEAST_COVERAGE, _WIDEST = 0.9, 0.4


class AuditQuality:
    """Its ratio is the lower of the two coverages over the target."""

    def run(self, session: Session) -> Facts:
        name, cases = session.once(_test_cases, session.scratch)
        size, known = session.size or _SIZE, cases.drop_nulls("truth")
        audits = [_audit(cases, size, seed) for seed in range(session.repeats or _SAMPLES)]
        recall = _judge([a["recall"] for a in audits], known.filter(truth=1)["flagged"])
        precision = _judge([a["precision"] for a in audits], known.filter("flagged")["truth"])
        return {
            "ratio": min(recall["coverage"], precision["coverage"]) / _LEAST_COVERAGE,
            "selected": name,
            "samples": len(audits),
            "size": size,
            "cases": len(cases),
            "recall": recall,
            "precision": precision,
        }

    def describe(self, figures: Facts) -> str:
        lines = [
            "{samples} samples of {size} from retail_bank's {cases:,} test cases, scored by "
            "{selected}".format(**figures),
            f"targets: coverage {_LEAST_COVERAGE:.0%}, and recall's width under {_WIDEST}",
        ]
        lines += [
            "{name}: truth {truth:.3f}, mean estimate {estimate:.3f}, coverage {coverage:.1%}; "
            "width {width:.3f} on average, at most {widest:.3f}, and under the target in "
            "{narrow:.1%}".format(name=name, **figures[name])
            for name in ("recall", "precision")
        ]
        return "\n".join(lines)


def _test_cases(scratch: Path) -> tuple[str, pl.DataFrame]:
    """The selected result's predictions with their `truth`, which is null where there is none."""
    run = start_run(Home(_BANK / "aml.yaml", scratch / "retail_bank"), "retail_bank")
    build(run, "evaluation")
    cell, result = Evaluation(run).selected()
    cases = pl.read_parquet(Evaluation(run).output().path(result["predictions"]))
    truth = pl.read_csv(_BANK / "truth/customer_months.csv").select(
        case_id=pl.format("{}@{}", "customer_id", "period_from"), truth="illicit"
    )
    cases = cases.filter(part="test").drop("label").join(truth, "case_id", "left")
    require(cases["truth"].count() > 0.9 * len(cases), "the truth names other cases")
    return cell.run_name, cases.with_columns(disputed=False)


def _audit(cases: pl.DataFrame, size: int, seed: int) -> Population:
    frame = draw(cases, size, np.random.default_rng(seed))
    answers = frame.filter("drawn").select("case_id", label="truth").drop_nulls()
    audited = cases.join(pool([(frame.lazy(), answers)]), "case_id")
    return estimate(audited.with_columns(stands_for=1))


def _judge(estimates: list, outcomes: pl.Series) -> Facts:
    """The true figure is the mean of `outcomes`."""
    require(all(estimates), "a sample gave no estimate")
    truth, (value, low, high) = outcomes.to_numpy().mean(), np.array(estimates).T
    return {
        "truth": truth,
        "estimate": value.mean(),
        "coverage": np.mean((low <= truth) & (truth <= high)),
        "width": np.mean(high - low),
        "widest": np.max(high - low),
        "narrow": np.mean(high - low < _WIDEST),
    }


BENCHMARK = AuditQuality()
