"""Where two models would have investigators look at different cases."""

import polars as pl

from aml_pipeline.evaluation.alert_rule import can_alert

MODELS = ("champion", "challenger")


def compare_queues(cases: pl.DataFrame) -> pl.DataFrame:
    """Adds `champion_credit`, `challenger_credit` and `disputed` to the cases of whole periods.

    The cases have `period`, and each model's `MODEL_score` and `MODEL_alerted`. A model must not
    win merely by raising more alerts, so both are cut at two volumes in each period: as many cases
    as the champion alerts, and as many as the challenger does. A model's credit for a case is the
    share of those two cuts that hold it. Only a disputed case can tell the models apart.
    """
    volumes = [pl.col(f"{model}_alerted").sum() for model in MODELS]
    competes, credits = can_alert(cases.columns), {}
    for model in MODELS:
        # Scores lie between 0 and 1, so this puts a model's own alerts first in its queue.
        priority = pl.col(f"{model}_score").cast(pl.Float64) + 2 * pl.col(f"{model}_alerted")
        place = pl.when(competes).then(priority).rank("ordinal", descending=True)
        held = pl.mean_horizontal((place <= volume).fill_null(False) for volume in volumes)
        credits[f"{model}_credit"] = held.over("period")
    return cases.with_columns(**credits).with_columns(
        disputed=(pl.col("champion_credit") != pl.col("challenger_credit"))
        | (pl.col("champion_alerted") != pl.col("challenger_alerted"))
    )
