"""Transactions and a few labels in; validated data and compared models out."""

import os

from aml_pipeline.api import detector_input, load
from aml_pipeline.caches import provide_cache_folders

__all__ = ["detector_input", "load"]

# Bank data must not be reported on. The libraries read these at import, in every process.
os.environ.update(
    DAGSTER_DISABLE_TELEMETRY="1",
    DO_NOT_TRACK="true",
    GX_ANALYTICS_ENABLED="false",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",  # or its server fetches price lists of language models
    RAY_USAGE_STATS_ENABLED="0",
    MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
    MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
)
# MLflow would wait four minutes for a server that has gone.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
provide_cache_folders()
