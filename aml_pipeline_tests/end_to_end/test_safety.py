import os
import stat

import pytest
import skops.io
from skops.io.exceptions import UntrustedTypesFoundException

from aml_pipeline.commands.homes import add_simulated_bank
from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.errors import UserError
from aml_pipeline.settings.home import Home
from aml_pipeline_tests.graphs import graph_home, graph_tables, write_home
from aml_pipeline_tests.runs import train


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    home = graph_home(folder, *graph_tables(), detectors=["random_forest"])
    home.state.mkdir(mode=0o755)  # as an administrator prepares a mount
    train(home)
    return home


def test_only_its_owner_can_read_the_state(home):
    modes = {path.name: stat.filemode(path.stat().st_mode) for path in home.state.iterdir()}
    assert {"outputs", "records", "mlflow", "dagster"} <= modes.keys()
    assert set(modes.values()) == {"drwx------"}


def test_nothing_is_stored_as_a_pickle(home):
    starts = {path.read_bytes()[:2] for path in home.state.rglob("*") if path.is_file()}
    assert not starts & {bytes([0x80, protocol]) for protocol in (4, 5)}


def test_a_forest_file_that_names_a_function_is_not_loaded(home):
    (file,) = home.state.glob("outputs/net/random_forest/*/model/*.skops")
    skops.io.dump({"call": os.getcwd}, file)
    with pytest.raises(UntrustedTypesFoundException):
        load_detector(file.parent)


@pytest.mark.parametrize("name", ["../out", "/out", "a/b", ".", "", "a\\b", "net\n"])
def test_a_datasets_name_cannot_leave_the_home(tmp_path, name):
    home = write_home(tmp_path / "home", {})
    with pytest.raises(UserError, match="cannot name a dataset"):
        add_simulated_bank(home.settings_file, name, 3000, 0)
    write_home(tmp_path / "home", {name: {"format": "elliptic", "path": "."}})
    with pytest.raises(UserError, match="cannot name a dataset"):
        Home.locate(home.settings_file).settings(name)
    assert [path.name for path in tmp_path.rglob("*")] == ["home", "aml.yaml"]
