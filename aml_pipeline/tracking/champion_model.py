"""The registered MLflow model. It takes raw rows with their look-back."""

from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from aml_pipeline.errors import UserError
from aml_pipeline.model.package import Package
from aml_pipeline.model.raw_rows import score_frame


class ChampionModel(PythonModel):
    _skip_type_hint_validation = True  # or every load warns that `predict` has none

    def load_context(self, context: Any) -> None:
        self._package = Package.load(Path(context.artifacts["saved"]))

    # MLflow would take type hints here for the schema of a table.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
        try:
            return score_frame(self._package, model_input)
        except UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(ChampionModel())
