import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from aml_pipeline.engine.arrays import map_arrays, write_arrays
from aml_pipeline.engine.outputs import CorruptOutputError, Store
from aml_pipeline.errors import UserError


def build(folder):
    (folder / "value.txt").write_text("42")
    return {"rows": 1}


def test_a_committed_output_is_reused(tmp_path):
    assert Store(tmp_path).ensure("cases", "f", build).fresh
    again = Store(tmp_path).ensure("cases", "f", pytest.fail)
    assert (again.fresh, again.summary, again.json("value.txt")) == (False, {"rows": 1}, 42)


def test_a_failed_build_leaves_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError):
        Store(tmp_path).ensure("cases", "f", lambda folder: build(folder) and 1 / 0)
    assert Store(tmp_path).find("cases", "f") is None
    assert not list(tmp_path.rglob("value.txt"))


@pytest.mark.parametrize("file", ["value.txt", "manifest.json"])
def test_a_damaged_output_is_built_again(tmp_path, file):
    store = Store(tmp_path)
    (store.ensure("cases", "f", build).folder / file).write_text("43")
    if file == "value.txt":
        with pytest.raises(CorruptOutputError, match="Materialise cases"):
            store.find("cases", "f").json("value.txt")
    assert store.ensure("cases", "f", build).json("value.txt") == 42


def test_a_later_format_is_refused_and_kept(tmp_path):
    manifest = Store(tmp_path).ensure("cases", "f", build).folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(UserError, match="later release"):
        Store(tmp_path).ensure("cases", "f", build)
    assert manifest.exists()


def test_mapped_arrays_equal_the_librarys(tmp_path):
    arrays = {kind: np.arange(6).astype(kind).reshape(2, 3).T for kind in ("i1", "f2", "i4", "f8")}
    write_arrays(tmp_path / "a", arrays | {"empty": np.zeros(0, np.int32)})
    np.testing.assert_equal(map_arrays(tmp_path / "a"), load_file(tmp_path / "a"))
    np.testing.assert_equal(map_arrays(tmp_path / "a")["f8"], arrays["f8"])
