import os
from pathlib import Path

import pytest
from hypothesis import settings

import aml_pipeline  # noqa: F401  It turns off the libraries' telemetry before they are imported.
from aml_pipeline_tests.shortcuts import take_shortcuts

take_shortcuts()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

# A test must never write into the home of whoever runs it.
for variable in ("AML_CONFIG", "AML_STATE", "DAGSTER_HOME", "MLFLOW_TRACKING_URI"):
    os.environ.pop(variable, None)


@pytest.fixture(scope="session")
def public_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("AML_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        pytest.skip("the public test data is absent: set AML_TEST_DATA")
    return folder
