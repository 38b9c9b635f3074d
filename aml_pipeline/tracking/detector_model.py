"""The MLflow model of one fitted detector. Its input is `Slice.to_arrays()`."""

from pathlib import Path
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from aml_pipeline.batches.slices import Slice
from aml_pipeline.detectors.base import Runtime
from aml_pipeline.detectors.registry import load_detector


class DetectorModel(PythonModel):
    _skip_type_hint_validation = True

    def load_context(self, context: Any) -> None:
        self._detector = load_detector(Path(context.artifacts["saved"]))

    def predict(self, context: Any, model_input: Any, params: Any = None) -> Any:
        return self._detector.score(Slice.from_arrays(model_input), Runtime())


set_model(DetectorModel())
