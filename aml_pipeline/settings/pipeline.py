"""Everything that one dataset's run can be told."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, SerializeAsAny, create_model, field_validator, model_validator

from aml_pipeline.settings.base import DataPath, Duration, Moment, Section
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY, microseconds
from aml_pipeline.settings.compute import ComputeSettings
from aml_pipeline.settings.detectors import Pretraining, Transformer
from aml_pipeline.settings.features import FeatureSettings
from aml_pipeline.settings.operations import (
    AlertSettings,
    DriftSettings,
    PromotionRule,
    ScoringSettings,
    ShadowSettings,
)
from aml_pipeline.settings.registry import SECTIONS, section_of
from aml_pipeline.settings.review_periods import CALENDAR_PERIODS, longest_review
from aml_pipeline.settings.sources import GraphSource, PaymentsSource, Source

FeatureSet = Literal["lf", "af"]


class SplitSettings(Section):
    """Which cases train, validate and test."""

    protocol: Literal["temporal", "random", "given"] = Field(
        "temporal", description="By time; stratified at random; or from the nodes' `part` column."
    )
    validation_from: Moment | None = Field(
        None, description="When validation starts; by default, with the last quarter of the past."
    )
    test_from: Moment | None = Field(
        None, description="When the test starts; by default, with the last fifth of the cases."
    )
    as_of: Moment | None = Field(
        None,
        description="When the labels were exported. By default that is the data's latest time, "
        "and verdicts dated after it count too.",
    )
    ratio_counts: Literal["all", "training"] = Field(
        "all", description="The labels that a ratio counts. With `training`, validation is extra."
    )


class KnnSettings(Section):
    """GCPAL's graph of similar cases."""

    k: int = Field(15, ge=1, le=200, description="Neighbours of each case.")
    similarity: Literal["cosine", "dot"] = Field("cosine", description="The paper's is `dot`.")
    exact_up_to: int = Field(20_000, ge=0, description="More cases are searched approximately.")
    recall: float = Field(0.95, gt=0, le=1, description="What an approximate search must reach.")
    max_cases: int = Field(
        250_000, ge=100, description="Larger datasets are sampled to this for KNN and pretraining."
    )


class EvaluationSettings(Section):
    """How results are measured."""

    refit: bool = Field(
        True, description="Once validation has chosen when to stop, fit again on all of a budget."
    )
    folds: int = Field(3, ge=2, description="Cross-validation folds within a small budget.")


class StudySettings(Section):
    """What `aml study` can be told beside the rest."""

    seed_count: int = Field(5, ge=1, description="How many seeds, where `seeds` is not set.")
    pretrain_per_seed: bool = Field(
        True, description="Pretrain for each seed, so that the spread includes pretraining's."
    )
    trials: int = Field(30, ge=1, description="Trials of `tune`, for each detector.")
    top_accounts: int = Field(20, ge=1, le=100, description="Accounts that `high_risk` shows.")


class _Settings(Section):
    """One dataset. In aml.yaml the fields of `source` stand beside the others."""

    source: SerializeAsAny[Source]
    detectors: list[str] = Field(
        ["gbdt", "random_forest", "gcpal", "transformer", "ensemble"],
        min_length=1,
        description="The detectors to train and compare.",
    )
    label_ratios: list[Annotated[float, Field(gt=0, le=1)]] = Field(
        [1.0], min_length=1, description="The shares of the labels to train with."
    )
    seeds: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(
        [0], min_length=1, description="Each draws its own labels and initial weights."
    )
    hindsight: Duration = Field("0d", description="How far past its own time a payment may see.")
    label_delay: Duration | None = Field(
        None, description="How long after a case its label is known, where no column says."
    )
    period: Duration = Field(
        "1d", pattern="^[1-9]", description="The span of per-period results. A time step is a day."
    )
    split: SplitSettings = SplitSettings()
    cases: CaseSettings = CaseSettings()
    features: FeatureSettings = FeatureSettings()
    knn: KnnSettings = KnnSettings()
    pretraining: Pretraining = Pretraining()
    transformer: Transformer = Transformer()  # named here because it also shapes the sequences
    evaluation: EvaluationSettings = EvaluationSettings()
    study: StudySettings = StudySettings()
    compute: ComputeSettings = ComputeSettings()
    slice_cases: int = Field(
        4_000_000,
        ge=1,
        description="The most payments whose features are in memory at once. It changes no result.",
    )
    promotion: Literal["manual", "auto"] = Field(
        "manual", description="Whether a challenger that passes waits for `aml promote`."
    )
    promotion_rule: PromotionRule = PromotionRule()
    shadow: ShadowSettings = ShadowSettings()
    schedule: str | None = Field(
        None, description="When to retrain, as a cron expression in UTC. It needs `label_delay`."
    )
    upstream: list[Annotated[str, Field(pattern=r"^[^/]+(/[^/]+)*$")]] = Field(
        [], description="The Dagster assets that write the files, such as warehouse/bookings."
    )
    max_gap: Duration = Field(
        "90d",
        pattern="^[1-9]",
        description="A payment that a longer empty time parts from the ledger is held as stray.",
    )
    retention: Duration | None = Field(
        None,
        pattern="^[1-9]",
        description="How long the ledger keeps a payment, counted back from its latest day. "
        "For ever by default.",
    )
    expectations: DataPath | None = Field(
        None, description="The JSON file of a Great Expectations suite for each payments file."
    )
    scoring: ScoringSettings = ScoringSettings()
    alerts: AlertSettings = AlertSettings()
    drift: DriftSettings = DriftSettings()

    def options(self, detector: str) -> Any:
        return getattr(self, section_of(detector))

    @property
    def scores_on_arrival(self) -> bool:
        return bool(self.upstream) if self.scoring.on_arrival is None else self.scoring.on_arrival

    @property
    def stale_after(self) -> timedelta:
        """How long no scores may be issued. Accounts get theirs once a review period."""
        wait, source = microseconds(self.scoring.fresh_within), self.source
        if isinstance(source, PaymentsSource) and source.unit != "payment":
            wait += 0 if self.scoring.trailing else longest_review(source.review_period)
        return timedelta(microseconds=wait)

    @model_validator(mode="after")
    def _retraining_can_be_judged(self) -> Self:
        if (self.schedule or self.drift.retrain) and self.label_delay is None:
            raise ValueError(
                "retraining on its own needs label_delay, or recent laundering that nobody has "
                "found yet would be learnt as licit. Set it to how long verdicts take, or to 0d"
            )
        if (self.schedule or self.drift.retrain) and self.split.protocol != "temporal":
            raise ValueError("retraining on its own needs split.protocol: temporal")
        return self

    @model_validator(mode="after")
    def _trailing_windows_have_reviews(self) -> Self:
        source = self.source
        if not self.scoring.trailing:
            return self
        if not (isinstance(source, PaymentsSource) and source.has_review_periods):
            raise ValueError("scoring.trailing needs accounts or customers with review periods")
        if 2 * microseconds(self.period) > longest_review(source.review_period):
            raise ValueError("scoring.trailing needs a period of at most half a review_period")
        if source.review_period in CALENDAR_PERIODS and microseconds(self.period) % DAY:
            raise ValueError("scoring.trailing by the calendar needs a period of whole days")
        return self

    @model_validator(mode="after")
    def _temporal_edges_have_times(self) -> Self:
        source = self.source
        is_timeless = (
            isinstance(source, GraphSource) and source.nodes.per_time and not source.edges.time
        )
        if is_timeless and self.split.protocol == "temporal":
            raise ValueError(
                "with nodes.per_time, an edge without a time would let earlier cases see a later "
                "payment. Name the column in edges.time, or set split.protocol: random"
            )
        return self

    @model_validator(mode="after")
    def _uncounted_labels_are_not_fitted(self) -> Self:
        if self.split.ratio_counts == "training" and self.evaluation.refit:
            raise ValueError(
                "split.ratio_counts: training needs evaluation.refit: false, or the validation "
                "labels would be trained on without being counted"
            )
        return self

    @field_validator("detectors", "label_ratios", "seeds")
    @classmethod
    def _without_repeats(cls, values: list[object]) -> list[object]:
        return list(dict.fromkeys(values))


if TYPE_CHECKING:
    Settings = _Settings
else:  # with a section for each registered detector
    _sections = {name: (options, options()) for name, options in SECTIONS.items()}
    Settings = create_model("Settings", __base__=_Settings, __module__=__name__, **_sections)
