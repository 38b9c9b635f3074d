"""A lost record is named, wherever it stood."""

import shutil

import pytest

from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.engine.records import Records
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.runs import aml


@pytest.fixture
def records(tmp_path):
    records = Records(tmp_path / "alerts")
    for _ in range(3):
        records.append({})
    return records


@pytest.mark.parametrize(
    ("lost", "named"),
    [
        ("000001", "000001 is missing."),
        ("000002", "000002 is missing."),
        ("000003", "000003 is missing."),
        ("", "000001 is missing, as are 2 more."),
    ],
)
def test_a_lost_record_stops_reading_and_appending(records, lost, named):
    shutil.rmtree(records.folder / lost)
    for use in (records.all, lambda: Records(records.folder).append({})):
        with pytest.raises(CorruptOutputError, match=named):
            use()


def test_a_kill_before_the_count_is_written_loses_nothing(records):
    records.folder.with_suffix(".count").write_text("2")
    records.append({})
    assert [record.summary["number"] for record in records.all()] == [1, 2, 3, 4]


def test_an_export_names_the_gap_in_a_released_home(tmp_path):
    home = released_home(tmp_path)
    shutil.rmtree(home.state / "records/bank/alerts/000002")
    done = aml(home, "alerts", "bank", "--out", tmp_path / "now.csv")
    assert done.returncode == 2
    assert "alerts/000002 is missing" in done.stderr
    assert not (tmp_path / "now.csv").exists()
