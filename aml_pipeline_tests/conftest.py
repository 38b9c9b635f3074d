import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("AML_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        pytest.skip("the public test data is absent: set AML_TEST_DATA")
    return folder
