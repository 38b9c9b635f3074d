import json
from datetime import datetime, timedelta

import polars as pl
import pytest

from aml_pipeline.admission.start import start_run
from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.records import CARD, PROMOTED
from aml_pipeline.settings.clock import DAY, HOUR, SECOND, Clock
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.tables import whole
from aml_pipeline.training.tables import SourceTables
from aml_pipeline_tests.graphs import graph_home, graph_tables, write_home
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.sources.ledgers import COLUMNS, HEADER, faults, ledger, moment, read, write

MOMENTS = [datetime(1993, 1, 1) + timedelta(days=7 * n, seconds=977 * n) for n in range(40)]


def write_times(folder, times):
    return write(folder / "pay.csv", HEADER, *(f"{time},a,b,5" for time in times))


def home_with(folder, times, **settings):
    write_times(folder, times)
    entry = {"format": "ledger", "path": "pay.csv", "columns": COLUMNS}
    return write_home(folder, {"bank": entry | settings})


def read_for_training(home, dataset="bank", log=lambda message: None):
    step = SourceTables(start_run(home, dataset, log=log))
    step.ensure()
    return step.load(payments=whole, nodes=whole)


@pytest.fixture(scope="module")
def released_card(tmp_path_factory):
    return Archive(released_home(tmp_path_factory.mktemp("released")), "bank").models[1].json(CARD)


def crown(home, released_card, unit):
    """Record a champion of the first release whose times were counts, and return its card."""
    clock = {"dated": False, "unit": unit}
    source = {"format": "ledger", "path": ".", "columns": COLUMNS}
    cases = released_card["cases"] | {"clock": clock}
    card = json.dumps(released_card | {"cases": cases, "source": source})
    archive = Archive(home, "bank")
    archive.models.append({}, lambda folder: (folder / CARD).write_text(card))
    archive.decisions.append({"action": PROMOTED, "version": 1})
    return archive.card(1)


@pytest.mark.parametrize(
    ("time", "advice"),
    [
        ("743", "`time_unit`"),
        ("45292.5", "serial dates count days"),
        ("1661990400", "`time_unit`"),
        ("930131", 'set `date_format: "%y%m%d"`. '),
        ("31012024", 'set `date_format: "%d%m%Y"`. '),
        ("201203041030", '"%Y%m%d%H%M"` or `date_format: "%y%m%d%H%M%S"'),
    ],
)
def test_a_number_has_no_default_unit(tmp_path, time, advice):
    with pytest.raises(UserError, match=rf"pay\.csv, line 2, column 'time': '{time}'") as refusal:
        read(write_times(tmp_path, [time]), time_unit=None)
    assert advice in str(refusal.value)


@pytest.mark.parametrize(
    ("time", "settings", "expected"),
    [
        ("20240131", {}, moment(2024, 1, 31)),
        ("202401310049", {}, moment(2024, 1, 31, 0, 49)),
        ("20240131004919", {}, moment(2024, 1, 31, 0, 49, 19)),
        ("20240131004919", {"time_zone": "Europe/Berlin"}, moment(2024, 1, 30, 23, 49, 19)),
        ("20240131T004919.5-0100", {}, moment(2024, 1, 31, 1, 49, 19) + SECOND // 2),
        ("930131", {"date_format": "%y%m%d"}, moment(1993, 1, 31)),
        ("50121", {"date_format": "%y%m%d"}, moment(2005, 1, 21)),
        ("20240131", {"time_unit": "second"}, 20_240_131 * SECOND),
    ],
)
def test_compact_dates(tmp_path, time, settings, expected):
    path = write_times(tmp_path, [time])
    pl.read_csv(path).write_parquet(tmp_path / "typed.parquet")
    for file in (path, tmp_path / "typed.parquet"):
        tables = read(file, **{"time_unit": None} | settings)
        assert tables["payments"]["time"].to_list() == [expected]


def test_columns_without_times_need_no_unit(tmp_path):
    path = write(tmp_path / "a.csv", f"{HEADER},sar,known", "2024-01-31,a,b,5,1,", ",a,b,5,1,")
    tables = read(path, {"label": "sar", "known_at": "known"}, time_unit=None)
    assert (len(tables["payments"]), faults(tables)) == (1, [("time", 3)])


@pytest.mark.parametrize(
    ("pattern", "unit"),
    [("%y%m%d", "day"), ("%d%m%y", "day"), ("%Y%m%d", "second"), ("%Y%m%d%H%M%S", "millisecond")],
)
def test_dates_that_are_declared_as_counts_are_refused_with_their_format(tmp_path, pattern, unit):
    times = [int(time.strftime(pattern)) for time in MOMENTS]
    with pytest.raises(UserError, match=rf'pay\.csv, line \d+.*`date_format: "{pattern}"`'):
        read_for_training(home_with(tmp_path, times, time_unit=unit))
    tables = read_for_training(home_with(tmp_path, times, date_format=pattern))
    days = [moment(time.year, time.month, time.day) for time in MOMENTS]
    assert (tables["payments"]["time"] // DAY * DAY).to_list() == days


def test_seconds_that_are_declared_as_days_are_refused(tmp_path):
    seconds = range(0, 730_501, 14_610)
    with pytest.raises(UserError, match=r"line 52.*730500.*2,000 years.*`time_unit`"):
        read_for_training(home_with(tmp_path, seconds, time_unit="day"))
    tables = read_for_training(home_with(tmp_path, seconds, time_unit="second"))
    assert tables["payments"]["time"].max() == 730_500 * SECOND


def test_a_graphs_time_steps_need_no_unit(tmp_path):
    nodes, edges = graph_tables(size=50)
    tables = read_for_training(graph_home(tmp_path, nodes, edges), "net")
    assert tables["nodes"]["time"].to_list() == [step * DAY for step in nodes["step"]]


@pytest.mark.parametrize(("unit", "length"), [("day", DAY), ("hour", HOUR)])
def test_a_trained_home_keeps_its_unit(tmp_path, released_card, unit, length):
    home = home_with(tmp_path, [3, 83])
    with pytest.raises(UserError, match="`time_unit`"):
        read_for_training(home)
    card = crown(home, released_card, unit)
    scoring = card.reading(ledger(tmp_path / "pay.csv", time_unit=None))
    for_scoring = read_source(scoring.model_copy(update={"attributes": []}), labels=False)
    for tables in (read_for_training(home), for_scoring):
        assert tables.facts.clock == Clock(False, unit)
        assert tables["payments"]["time"].to_list() == [3 * length, 83 * length]
    named = read_for_training(home_with(tmp_path, [3, 83], time_unit="second"))
    assert named["payments"]["time"].to_list() == [3 * SECOND, 83 * SECOND]


def test_a_home_that_was_trained_with_a_doubtful_unit_is_warned(tmp_path, released_card):
    home, said = home_with(tmp_path, [0, 73_050]), []
    crown(home, released_card, "day")
    assert read_for_training(home, log=said.append)["payments"]["time"].max() == 73_050 * DAY
    assert "200 years" in said[0]


@pytest.mark.parametrize("times", [["2024-01-31"], [3]])
def test_a_run_still_finds_its_tables_once_it_has_a_champion(tmp_path, released_card, times):
    home = home_with(tmp_path, times, **({"time_unit": "day"} if times == [3] else {}))
    before = SourceTables(start_run(home, "bank")).ensure()
    crown(home, released_card, "day")
    assert SourceTables(start_run(home, "bank")).output().folder == before.folder
