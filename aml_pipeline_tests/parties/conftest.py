import pytest

from aml_pipeline_tests.parties.banks import Bank


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)
