"""The promotion rule for labels that were selected, and so are not true of everyone.

Average precision needs labels all along both rankings, which no audit can afford. This rule counts
the illicit cases that each model would put before investigators. The cases that both would put
there cancel out, so it needs labels only where the two disagree.
"""

import polars as pl

from aml_pipeline.evaluation.disagreement import MODELS, compare_queues
from aml_pipeline.evaluation.illicit_totals import Total, illicit_total
from aml_pipeline.evaluation.promotion import Judgement, too_few_labels
from aml_pipeline.settings.operations import PromotionRule


def judge_on_population(cases: pl.DataFrame, rule: PromotionRule) -> Judgement:
    """`cases` are all cases of whole periods, as `compare_queues` and `illicit_total` take them.

    A case that is not `judged` only takes its place in the queues.
    """
    cases = compare_queues(cases).filter("judged")
    if too_few := too_few_labels(cases["label"].drop_nulls().to_numpy(), rule):
        return too_few
    risk, disputed = 1 - rule.confidence, cases.filter("disputed")
    gain = illicit_total(disputed, _lead("credit"), risk)
    alerts_gain = illicit_total(disputed, _lead("alerted"), risk)
    base = illicit_total(cases, pl.col("champion_credit"), risk).estimate
    caught = {model: _caught(cases, model, risk) for model in MODELS}
    catches_fewer = alerts_gain.high < 0
    passed = gain.low > 0 and gain.estimate >= rule.margin * base and not catches_fewer
    is_no_better = catches_fewer or gain.high < rule.margin * base or disputed.is_empty()

    unlabelled = disputed["label"].null_count()
    reason = (
        f"its gain at equal volume is {_in_words(gain)} illicit cases among all "
        f"{len(cases):,} cases; it needs a gain that is {rule.confidence * 100:.4g}% sure, and "
        f"{rule.margin * 100:g}% of the champion's finds; the two disagree on {len(disputed):,} "
        f"cases, of which {len(disputed) - unlabelled:,} have a label"
    )
    if gain.unspoken:
        reason += f", and no audit speaks for {gain.unspoken:,}"
    if catches_fewer:
        reason += f"; its own alerts hold measurably fewer, {_in_words(alerts_gain)}"
    figures = {
        "illicit": int(cases["label"].sum()),
        "cases": len(cases),
        "disputed": len(disputed),
        "disputed_without_label": unlabelled,
        "gain": [gain.estimate, gain.low, gain.high],
        "gain_of_alerts": [alerts_gain.estimate, alerts_gain.low, alerts_gain.high],
        **{f"{model}_alerts": int(cases[f"{model}_alerted"].sum()) for model in MODELS},
        **{f"{model}_caught": caught[model] for model in MODELS},
    }
    return Judgement(passed, reason, figures, undecided=not (passed or is_no_better))


def _lead(column: str) -> pl.Expr:
    return pl.col(f"challenger_{column}").cast(pl.Float64) - pl.col(f"champion_{column}")


def _caught(cases: pl.DataFrame, model: str, risk: float) -> list[float]:
    """How many of a model's own alerts are illicit, within what the labels leave possible."""
    labels = cases.filter(f"{model}_alerted")["label"]
    fewest, most = labels.sum(), labels.sum() + labels.null_count()
    total = illicit_total(cases, pl.col(f"{model}_alerted"), risk)
    return pl.Series([total.estimate, total.low, total.high]).clip(fewest, most).to_list()


def _in_words(total: Total) -> str:
    """An estimate that leaves cases out would favour the model whose cases were reviewed."""
    bounds = f"{total.low:+,.0f} to {total.high:+,.0f}"
    return bounds if total.unspoken else f"{total.estimate:+,.0f} ({bounds})"
