"""A large output is reused without being hashed, but never when it is damaged."""

import os

import pytest

from aml_pipeline.admission.start import start_run
from aml_pipeline.engine import outputs, stamps
from aml_pipeline.training.tables import SourceTables
from aml_pipeline_tests.banks import bank_home

FILE = "labels.parquet"


@pytest.fixture
def ensure(tmp_path, monkeypatch):
    monkeypatch.setattr(stamps, "_LEAST_BYTES", 0)
    home = bank_home(tmp_path, 1)
    return lambda: SourceTables(start_run(home, "bank")).ensure()


def damage(output):
    path = output.folder / FILE
    before = path.stat()
    path.write_bytes(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_change_that_keeps_size_and_date_is_noticed(ensure, monkeypatch):
    built = ensure()
    with monkeypatch.context() as patch:
        patch.delattr(outputs, "file_digest")
        assert not ensure().fresh
    damage(built)
    assert ensure().fresh


def test_damage_that_the_file_system_hides_is_repaired_once_it_is_read(ensure):
    built = ensure()
    damage(built)
    stamps.leave_stamps(built.folder, built.files)
    with pytest.raises(outputs.CorruptOutputError):
        ensure().path(FILE)
    assert ensure().fresh
