import re
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from aml_pipeline.engine import arrays


def test_rows_written_in_any_order_make_a_safetensors_file(tmp_path):
    whole = {"a": np.arange(30, dtype=np.int8).reshape(10, 3), "b": np.linspace(0, 1, 10)}
    arrays.create_arrays(tmp_path / "file", {name: a[:0] for name, a in whole.items()}, 10)
    for start, stop in ((7, 10), (0, 7)):
        arrays.write_rows(tmp_path / "file", {n: a[start:stop] for n, a in whole.items()}, start)
    np.testing.assert_equal(load_file(tmp_path / "file"), whole)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_gathered_rows_do_not_stay_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "_MOST_RESIDENT", 2**16)
    rng, path = np.random.default_rng(0), tmp_path / "table"
    values = rng.random((20_000, 50), np.float32)
    arrays.write_arrays(path, {"values": values})
    table, rows = arrays.map_table(path, "values"), rng.integers(15_000, size=5000)
    np.testing.assert_array_equal(table[:15_000, :20][rows], values[rows, :20])
    mapping = Path("/proc/self/smaps").read_text().partition(str(path))[2]
    assert re.search(r"Rss:\s+(\d+)", mapping)[1] == "0"
