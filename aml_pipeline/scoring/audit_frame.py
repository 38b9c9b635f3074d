"""The scored cases that an audit sample is drawn from."""

from dataclasses import dataclass

import polars as pl

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.engine.outputs import Output
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.usage import latest_outputs
from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import ScoresSummary
from aml_pipeline.scoring.issued import scan_scores
from aml_pipeline.scoring.shadow_records import disputed_cases
from aml_pipeline.settings.clock import FOREVER, microseconds
from aml_pipeline.training.cases import RECIPE, TABLE
from aml_pipeline.training.evaluation import RESULTS

_COLUMNS = pl.Schema(
    {
        "case_id": pl.String(),
        "period": pl.Int64(),
        "score": pl.Float64(),
        "flagged": pl.Boolean(),
        "alerted": pl.Boolean(),
        "model": pl.Categorical(),
    }
)


@dataclass(frozen=True)
class ScoredCases:
    """The scores that have been issued, and the latest training's for the cases that have none."""

    run: Run
    recipe: CaseRecipe
    predicted: pl.DataFrame  # in _COLUMNS

    @classmethod
    def of(cls, run: Run) -> "ScoredCases":
        if outputs := latest_outputs(run.home, run.dataset, "evaluation", "cases", "split"):
            recipe = CaseRecipe(**outputs["cases"].json(RECIPE))
            return cls(run, recipe, _predictions(outputs, microseconds(run.settings.period)))
        archive = Archive.of(run)
        return cls(run, archive.card(archive.champion()).cases, _COLUMNS.to_frame())

    def frame(self, since: int | None, until: int | None) -> pl.DataFrame:
        """The cases of the periods from `since` to `until`, with _COLUMNS and `disputed`.

        Without `since` it starts where the test window does, so that evaluation can use it all.
        """
        length = microseconds(self.run.settings.period)
        if since is None:
            since = self.predicted.select(pl.min("period").fill_null(-FOREVER)).item()
        within = pl.col("period").is_between(
            since - length + 1, FOREVER if until is None else until
        )
        scored = pl.concat([self.predicted.lazy(), *self._issued()])
        cases = scored.filter(within).unique("case_id", keep="last").collect()
        if cases.is_empty():
            periods = scored.select(first=pl.min("period"), last=pl.max("period")).collect()
            raise UserError(self._why_empty(*periods.row(0)))
        disputed = disputed_cases(Archive.of(self.run))["case_id"]
        return cases.with_columns(disputed=pl.col("case_id").is_in(disputed.implode()))

    def _issued(self) -> list[pl.LazyFrame]:
        """In order of time."""
        return [
            scan_scores(record)
            .with_columns(period=period, model=pl.format("version {}", "model_version"))
            .select(_COLUMNS.names())
            .cast(_COLUMNS)
            for period, record in sorted(Archive.of(self.run).latest_scores().items())
            if self._has_todays_cases(record.summary)
        ]

    def _has_todays_cases(self, issued: ScoresSummary) -> bool:
        """A former champion may have scored another kind of case, and a night a trailing window."""
        then, period = Archive.of(self.run).card(issued["version"]).cases, issued["period"]
        if then.periods and then.periods.span(period)[1] >= period + issued["period_length"]:
            return False
        kind = {"unit", "review_period", "per_time"}
        return then.model_dump(include=kind) == self.recipe.model_dump(include=kind)

    def _why_empty(self, first: int | None, last: int | None) -> str:
        if first is None or last is None:
            return f"{self.run.dataset} has no scored case. Run `aml run {self.run.dataset}`."
        write = self.recipe.clock.write
        return (
            f"No scored case lies between --since and --until. The scored periods run from "
            f"{write(first)} to {write(last)}."
        )


def _predictions(outputs: dict[str, Output], length: int) -> pl.DataFrame:
    """The selected result's test cases. A random split's are all labelled, so there it is all."""
    evaluation = outputs["evaluation"]
    selected = next(result for result in evaluation.json(RESULTS) if result["selected"])
    times = pl.read_parquet(outputs["cases"].path(TABLE), columns=["time"], glob=False)
    cases = pl.read_parquet(evaluation.path(selected["predictions"]), glob=False).hstack(times)
    if outputs["split"].summary["protocol"] != "random":
        cases = cases.filter(part="test")
    model = "{detector}-{features} seed {seed} of evaluation ".format(**selected)
    cases = cases.with_columns(
        period=pl.col("time") // length * length, model=pl.lit(model + evaluation.fingerprint)
    )
    return cases.select(_COLUMNS.names()).cast(_COLUMNS)
