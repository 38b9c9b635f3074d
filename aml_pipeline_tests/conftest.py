import os
from pathlib import Path

import pytest
from hypothesis import settings

import aml_pipeline  # noqa: F401  It turns off the libraries' telemetry before they are imported.
from aml_pipeline_tests.shortcuts import BLANK_CHARTS, take_shortcuts

take_shortcuts()
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")

# A test must never write into the home of whoever runs it.
for variable in ("AML_CONFIG", "AML_STATE", "DAGSTER_HOME", "MLFLOW_TRACKING_URI"):
    os.environ.pop(variable, None)

# These start first, or one of them would still be running when the other cores fall idle. A worker
# whose file has only two tests is given the next file at once, so the daemon's comes third.
LONGEST_FILES = [
    "test_ray.py",
    "test_faults.py",
    "test_unattended.py",
    "test_install.py",
    "test_agreement.py",
    "test_every_study.py",
    "test_ledger_run.py",
    "test_browser.py",
    "test_graph_run.py",
    "test_nightly_scoring.py",
    "test_ledger_nights.py",
    "test_selected_labels.py",
    "test_shadow.py",
    "test_audit.py",
    "test_rules.py",
    "test_every_detector.py",
    "test_trailing.py",
    "test_every_source.py",
    "test_deployment.py",
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    places = {name: place for place, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture(scope="session")
def public_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("AML_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        pytest.skip("the public test data is absent: set AML_TEST_DATA")
    return folder


@pytest.fixture(scope="module")
def blank_charts():
    """For a file whose tests look at no chart. Drawing takes a quarter of a small training."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(BLANK_CHARTS, "1")
        yield
