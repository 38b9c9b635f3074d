"""The MLflow model of one fitted detector. Its input is `Slice.to_arrays()`."""

from pathlib import Path
from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from aml_pipeline.detectors.base import Runtime
from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.tensors.slices import Slice


class DetectorModel(PythonModel):
    _skip_type_hint_validation = True  # or every load warns that `predict` has none

    def load_context(self, context: Any) -> None:
        self._detector = load_detector(Path(context.artifacts["saved"]))

    # MLflow would take type hints here for the schema of a table.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
        return self._detector.score(Slice.from_arrays(model_input), Runtime())


set_model(DetectorModel())
