"""`aml score --out` leaves the night's scores in its file, whatever came before."""

import polars as pl
import pytest

from aml_pipeline.commands import scoring
from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.scoring.alerts import Alerts
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.runs import aml, score_new


@pytest.fixture
def home(tmp_path):
    return released_home(tmp_path)


def arrive(home, *nights):
    """Delivers a few payments for each night after the stored ones, and returns their ids."""
    folder, ids = home.settings_file.parent, []
    for night in nights:
        rows = pl.read_csv(folder / "next_day.csv", try_parse_dates=True).head(30)
        rows = rows.with_columns(
            pl.col("time") + pl.duration(days=night), pl.col("payment_id") + f"-{night}"
        )
        rows.write_csv(folder / "days" / f"night{night}.csv")
        ids.extend(rows["payment_id"])
    return sorted(ids)


def scored(home, name="night.csv"):
    out = home.settings_file.with_name(name)
    aml(home, "score", "bank", "--out", out, check=True)
    return sorted(pl.read_csv(out)["case_id"])


def test_each_night_is_written_whoever_scored_it_and_however_often(home):
    first = arrive(home, 0)
    score_new(home)  # as the sensor does
    assert scored(home) == first
    written = home.settings_file.with_name("night.csv").read_bytes()
    assert scored(home) == scored(home, "other.csv") == first
    assert home.settings_file.with_name("night.csv").read_bytes() == written
    second = arrive(home, 1)
    assert scored(home) == second


def test_a_night_that_is_broken_off_is_written_whole_with_what_came_since(home, monkeypatch):
    ids, append, before = (
        arrive(home, 0, 1),
        Alerts._append,
        len(Archive(home, "bank").alerts.all()),
    )

    def fail(*_):
        raise UserError("broken off")

    def issue_one_period(*arguments):
        monkeypatch.setattr(Alerts, "_append", fail)
        return append(*arguments)

    monkeypatch.setattr(Alerts, "_append", issue_one_period)
    with pytest.raises(AssertionError, match="broken off"):
        scored(home)
    assert len(Archive(home, "bank").alerts.all()) == before + 1
    monkeypatch.undo()
    monkeypatch.setattr(scoring, "write_table", fail)
    with pytest.raises(AssertionError, match="broken off"):
        scored(home)
    assert len(Archive(home, "bank").alerts.all()) == before + 2
    monkeypatch.undo()
    ids += arrive(home, 2)
    assert scored(home) == sorted(ids)
