"""No command replaces an input, or a file that it did not write unchanged."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from aml_pipeline.commands.destinations import Destination
from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.settings.home import Home
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.runs import aml


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    file = released_home(folder).settings_file
    datasets = yaml.safe_load(file.read_text())["datasets"]
    labels = {"path": "days/verdicts", "id": "ref", "label": "outcome"}
    datasets["bank"]["labels"] = labels
    datasets["globbed"] = datasets["bank"] | {"path": "in/*/part*", "labels": None}
    datasets["listed"] = datasets["bank"] | {"path": "in/x", "labels": {"path": "sars", "id": "a"}}
    datasets["faulty"] = {"format": "ledger", "path": "unfinished"}
    file.write_text(yaml.safe_dump({"datasets": datasets}))
    for name in ("days/verdicts", "in/2024", "sars", "unfinished", "out"):
        (folder / name).mkdir(parents=True)
    (folder / "out/link.csv").symlink_to(folder / "days/history.csv")
    (folder / "out/dangling.csv").symlink_to(folder / "days/new.csv")
    (folder / "out/hard.csv").hardlink_to(folder / "days/history.csv")
    (folder / "out/folder").symlink_to(folder / "days")
    (folder / "out/settings.csv").symlink_to(file)
    (folder / "out/notes.html").write_text("mine")
    return Home.locate(file)


def run(home, *arguments):
    return aml(home, *arguments, cwd=home.settings_file.parent)


def files_of(home):
    paths = home.settings_file.parent.rglob("*")
    return {p: p.stat().st_mtime_ns for p in paths if p.is_file() and "exports" not in p.parts}


@pytest.mark.parametrize(
    "out",
    [
        *("days/history.csv", "out/../days/history.csv", "out/link.csv", "out/hard.csv"),
        *("days/new.csv", "out/dangling.csv", "out/folder/new.parquet", "in/2024/part9.csv"),
        *("sars/new.csv", "unfinished/new.csv", "out/settings.csv", "next_day.csv"),
        ".aml/records/bank/alerts/000001/alerts.csv",
        ".aml/outputs/new.csv",
    ],
)
def test_inputs_and_the_files_of_others_are_refused_before_any_work(home, out):
    before = files_of(home)
    for command in (["score"], ["alerts", "--verdicts"]):
        done = run(home, *command, "bank", "--out", out)
        assert (done.returncode, out in done.stderr) == (2, True), done.stderr
    assert files_of(home) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ("alerts", "bank", "--out", "out/notes.html"),
        ("alerts", "bank", "--out", "days/verdicts/alerts.csv"),
        ("score", "bank", "in/2024", "--out", "in/2024/scores.csv"),
        ("score", "bank", "--set", "path=in/2024", "--out", "in/2024/scores.csv"),
    ],
)
def test_what_only_some_commands_read_is_refused_too(home, arguments):
    before = files_of(home)
    done = run(home, *arguments)
    assert (done.returncode, arguments[-1] in done.stderr) == (2, True), done.stderr
    assert files_of(home) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ("--out", "out/a.html"),
        ("--out", ".aml/a.csv"),
        ("--verdicts", "--out", "days/verdicts/a.csv"),
    ],
)
def test_an_export_is_replaced_with_its_mode_until_someone_edits_it(home, arguments):
    path = home.settings_file.parent / arguments[-1]
    assert run(home, "alerts", "bank", "--since", "2030-01-01", *arguments).returncode == 0
    path.chmod(0o640)
    assert run(home, "alerts", "bank", *arguments).returncode == 0
    assert (
        Archive(home, "bank").alerts.all()[-1].json("alerts.json")[0]["alert_id"]
        in path.read_text()
    )
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.write_text(edited := path.read_text() + "an investigator's work")
    assert run(home, "alerts", "bank", *arguments).returncode == 2
    assert path.read_text() == edited


def write(destination, text):
    destination.check()
    with destination.writing() as draft:
        draft.write_text(text)


def test_an_edit_during_the_work_is_kept(home, tmp_path):
    destination = Destination(home, tmp_path / "a.csv")
    write(destination, "first")
    writing = destination.writing()
    writing.__enter__().write_text("second")
    destination.path.write_text("edited")
    with pytest.raises(UserError, match="someone's work"):
        writing.__exit__(None, None, None)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "edited"}


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_kill_around_the_rename_leaves_a_whole_file_that_is_still_ours(
    home, tmp_path, is_renamed
):
    destination, rename = Destination(home, tmp_path / "a.csv"), Path.replace
    write(destination, "first")

    def die(draft, target):
        if target != destination.path or is_renamed:
            rename(draft, target)
        if target == destination.path:
            os._exit(9)

    if not (child := os.fork()):
        try:
            Path.replace = die
            write(destination, "second")
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert destination.path.read_text() == ("second" if is_renamed else "first")
    write(destination, "third")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "third"}


def test_writers_at_once_take_turns(home, tmp_path):
    destination, texts = Destination(home, tmp_path / "a.csv"), [str(n) * 9999 for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda text: write(destination, text), texts))
    assert destination.path.read_text() in texts
    destination.check()


def test_a_simulated_bank_is_replaced_until_someone_edits_it(tmp_path):
    (tmp_path / "aml.yaml").write_text("# Our bank\ndatasets:\n")
    (tmp_path / "aml.yaml").chmod(0o600)
    home, file = Home.locate(tmp_path / "aml.yaml"), tmp_path / "data/demo/payments.csv"
    for count in (3000, 3001):
        aml(home, "simulate", "demo", "--payments", count, check=True)
    assert len(file.read_text().splitlines()) == 3002
    assert stat.S_IMODE(home.settings_file.stat().st_mode) == 0o600
    assert home.settings_file.read_text().startswith("# Our bank\ndatasets:\n  demo:")
    file.write_text(edited := file.read_text().replace("EUR", "CHF"))
    assert aml(home, "simulate", "demo", "--payments", 3000).returncode == 2
    assert file.read_text() == edited
