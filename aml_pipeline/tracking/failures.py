"""Recognises MLflow's failures without importing it into steps that never use it."""

import sys


def is_mlflow_failure(error: BaseException) -> bool:
    if "mlflow" not in sys.modules:
        return False
    from mlflow.exceptions import MlflowException

    return isinstance(error, MlflowException)
