"""Settings for running unattended: promotion, scoring, alerts, drift and the services."""

from contextlib import suppress
from typing import Literal

from pydantic import Field, field_validator

from aml_pipeline.settings.base import DataPath, Duration, Moment, Section


class PromotionRule(Section):
    """What a model must show to become champion."""

    min_roc_auc: float = Field(0.7, ge=0, le=1, description="The floor on test ROC AUC.")
    min_average_precision: float = Field(
        0.05, ge=0, le=1, description="The floor on test average precision."
    )
    margin: float = Field(
        0.01,
        ge=0,
        description="The gain that a challenger needs: in average precision or, on selected "
        "labels, as a share of the champion's finds.",
    )
    confidence: float = Field(
        0.95, ge=0.5, lt=1, description="The share of bootstrap samples that it must win."
    )
    min_illicit: int = Field(
        20, ge=1, description="The unseen labels of each class that a figure or a comparison needs."
    )


class ShadowSettings(Section):
    """A challenger that scores beside the champion, and raises nothing, until it can be judged."""

    enabled: bool = Field(
        False, description="Score each night with the challenger too, and keep it until judged."
    )
    refit: bool = Field(
        True,
        description="Fit a new challenger again on every label, and judge it only on later cases.",
    )
    max_wait: Duration = Field(
        "90d",
        description="How long a stretch of new cases may mature before a challenger that is "
        "still waiting gives up its place. `0d` replaces it at once.",
    )


class ScoringSettings(Section):
    """Scoring new data with the champion."""

    on_arrival: bool | None = Field(
        None,
        description="Start with the sensor for new files turned on; by default, with `upstream`.",
    )
    settle: Duration = Field(
        "60s", description="How long files must stay unchanged to count as having arrived."
    )
    start: Moment | None = Field(
        None, description="The first time to score; by default, the first champion's test window."
    )
    trailing: bool = Field(
        False,
        description="Also score accounts or customers each period, on a trailing window as long "
        "as a review period, so that an alert does not wait for the review period's end.",
    )
    fresh_within: Duration = Field(
        "2d", pattern="^[1-9]", description="With `on_arrival`, older scores count as stale."
    )
    min_volume: float = Field(
        0.6, ge=0, le=1, description="A period with less than this share of its usual rows is thin."
    )


class AlertSettings(Section):
    """What investigators get."""

    budget: float = Field(
        0.01, gt=0, description="The cases to review in each period: a count, or a share under 1."
    )
    threshold: Literal["model", "none"] | float = Field(
        "model",
        description="The score that an alerted case must reach: `model` for the model's own, a "
        "number from 0 to 1, or `none`, which fills the budget.",
    )
    reasons: int = Field(4, ge=1, description="The most reasons that an alert gives.")

    @field_validator("threshold", mode="before")
    @classmethod
    def _word_or_score(cls, value: object) -> str | float:
        text = str(value).lower()  # so YAML's null is `none` too
        if text in ("model", "none"):
            return text
        with suppress(ValueError):
            if 0 <= float(text) <= 1:
                return float(text)
        raise ValueError("write model, none, or a score from 0 to 1")


class DriftSettings(Section):
    """When new data counts as unlike the training data."""

    max_psi: float = Field(
        0.25,
        gt=0,
        description="The population stability index that a family or the score may have.",
    )
    max_share_factor: float = Field(
        2, gt=1, description="By what factor the share of a channel, currency or route may move."
    )
    max_new_accounts_factor: float = Field(
        1.4, gt=1, description="By what factor the share of new accounts may rise."
    )
    max_missing_change: float = Field(
        0.2, gt=0, description="How far a feature's share of missing values may move."
    )
    min_performance: float = Field(
        0.5, ge=0, description="The share of its test average precision that a model must keep."
    )
    retrain: bool = Field(False, description="Ask for retraining when a drift check fails.")


class UiSettings(Section):
    """Where `aml ui` listens, on loopback. Links between the two use these ports."""

    dagster_port: int = Field(3000, ge=1, le=65535, description="Dagster's port.")
    mlflow_port: int = Field(5000, ge=1, le=65535, description="MLflow's port.")


class HomeSettings(Section):
    """What all datasets share. These stand only at the top level of aml.yaml."""

    ui: UiSettings = UiSettings()
    dagster_home: DataPath | None = Field(
        None, description="The folder of your own dagster.yaml, in place of the local instance."
    )
    dagster_server: str | None = Field(
        None, pattern=r"^https?://[^@\s]+$", description="Your own Dagster UI, for links to runs."
    )
    mlflow_server: str | None = Field(
        None,
        pattern=r"^https?://[^@\s]+$",
        description="An MLflow server to use in place of the local store. No password goes here.",
    )
    webhook: str | None = Field(
        None, description="A URL that failures are posted to. `${NAME}` reads the environment."
    )
    sensor_interval: Duration = Field(
        "30s", pattern="^[1-9]", description="How often the sensors look."
    )

    def run_url(self, run_id: str) -> str:
        server = self.dagster_server or f"http://127.0.0.1:{self.ui.dagster_port}"
        return f"{server.rstrip('/')}/runs/{run_id}"
