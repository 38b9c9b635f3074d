"""A baseline's pretraining without labels, which all its label ratios and seeds share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aml_pipeline.detectors.base import Runtime
from aml_pipeline.engine.outputs import Summary
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.engine.run import Run
from aml_pipeline.settings.pipeline import FeatureSet
from aml_pipeline.settings.registry import DETECTORS
from aml_pipeline.training.names import encoder_asset
from aml_pipeline.training.pretraining import ENCODER, PretrainedEncoder


@dataclass(frozen=True)
class BaselineEncoder(PretrainedEncoder):
    detector: str

    @property
    def asset(self) -> str:
        return encoder_asset(self.detector, self.feature_set)

    @property
    def options(self) -> Any:
        return self.run.settings.options(self.detector).pretraining

    def params(self) -> dict[str, Any]:
        return {f"{self.detector}.pretraining": self.options}

    def chosen_modules(self) -> list[str]:
        return [DETECTORS[self.detector].module]

    def inputs(self) -> dict[str, Any]:
        return self.params() | {"cases": self.features.digest()}

    def compute(self, folder: Path, reporter: Reporter) -> Summary:
        data, device = self.features.load_visible(), self.run.device(self.work)
        runtime = Runtime(device, reporter, self.run.store.checkpoint(self.asset, self.fingerprint))
        DETECTORS[self.detector].load_class().pretrain(
            data, self.options, runtime, folder / ENCODER
        )
        return {"device": device}


def encoder_of(run: Run, detector: str, feature_set: FeatureSet) -> PretrainedEncoder | None:
    """The step whose folder a detector gets as `Lesson.pretrained`."""
    kind = DETECTORS[detector]
    if kind.pretrains:
        return BaselineEncoder(run, feature_set, detector)
    return PretrainedEncoder(run, feature_set) if kind.needs_encoder else None
