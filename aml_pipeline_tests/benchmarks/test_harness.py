import os
import time
from dataclasses import replace

import pytest

from benchmarks.harness import MismatchError, Row, Session, require


def prepare(folder, size):
    (folder / "input").write_text(str(size))


def quick(trial):
    time.sleep(0.3)  # setting up is not timed
    with trial.timed():
        time.sleep(0.05)
    return {"read": (trial.folder / "input").read_text(), "process": os.getpid()}


def slow_and_large(trial):
    held = b"x" * 200_000_000
    with trial.timed():
        time.sleep(0.5)
    return {"read": str(trial.size), "process": os.getpid(), "held": len(held)}


def check(folder, ours, peer):
    require(ours["read"] == peer["read"], "other input")
    require(ours["process"] != peer["process"], "one process")
    return {"read": ours["read"]}


ROW = Row("sleeping", "a slower sleep", 2, 7, prepare, quick, slow_and_large, check, repeats=1)


def test_a_row_measures_each_side_on_its_own(tmp_path):
    figures = ROW.run(Session(tmp_path, size=3, repeats=2))
    assert 2 < figures["spread"][0] <= figures["ratio"] <= figures["spread"][1] < 20
    assert figures["checked"] == {"read": "3"}
    assert len(figures["ours"]["seconds"]) == 2
    assert figures["peer"]["gigabytes"] - figures["ours"]["gigabytes"] == pytest.approx(0.2, 0.1)
    assert "a slower sleep: 0." in ROW.describe(figures)


def test_rows_share_a_side_and_refuse_a_failed_check(tmp_path):
    with pytest.raises(MismatchError, match="one process"):
        replace(ROW, peer=quick).run(Session(tmp_path))
