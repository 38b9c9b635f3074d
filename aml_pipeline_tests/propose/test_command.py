"""What `aml add` shows, what it asks at a terminal, and what a blank does."""

import os
import pty
import select
import socket
import subprocess
import sys
from contextlib import suppress

import dagster as dg
import pytest

from aml_pipeline.orchestration.build import build_code_location
from aml_pipeline.propose import preview
from aml_pipeline_tests.propose.proposals import empty_home, table
from aml_pipeline_tests.runs import aml, environment
from aml_pipeline_tests.sources.ledgers import write
from aml_pipeline_tests.sources.test_known_layouts import SAML_D_HEADER

PROMPT = "(Enter if you do not know): "


def ledger(path, time="date", written="2023-05-{:02}"):
    def row(n):
        return f"{written.format(n + 1)},a{n % 4},b{n % 3},{10 * (n + 1)},{int(n < 2)}"

    return table(path, f"{time},from,to,amount,is_fraud", row, count=11)


def words(output):
    return " ".join(output.split())


def add_at_terminal(home, path, *replies):
    """The status and all that the terminal showed. Each reply is typed when a prompt waits."""
    terminal, device = pty.openpty()
    command = [sys.executable, "-m", "aml_pipeline", "add", "bank", path]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    child = subprocess.Popen(command, env=environment(home), **streams)
    os.close(device)
    shown, answered = "", 0
    try:
        # Reading fails once the command has closed its end.
        with suppress(OSError):
            while select.select([terminal], [], [], 120)[0]:
                shown += os.read(terminal, 4096).decode()
                if shown.count(PROMPT) > answered:
                    os.write(terminal, replies[answered].encode())
                    answered += 1
        assert answered == len(replies), shown
        return child.wait(30), shown
    finally:
        child.kill()
        child.wait()
        os.close(terminal)


def test_the_summary_says_what_the_file_holds(tmp_path):
    done = aml(empty_home(tmp_path), "add", "bank", ledger(tmp_path / "a.csv"), check=True)
    for fact in (
        "from all rows: Payments 11",
        "Span 2023-05-01 to 2023-05-11, which is 10.0 days",
        "Accounts 7, of which 4 pay and 3 are paid",
        "Amounts 10.00 to 110.00, median 60.00",
        "Labels 2 illicit (18.2%) and 9 licit",
        "2023-05-02 a1 b1 20.00",
        "run `aml run bank`",
    ):
        assert fact in words(done.stdout)


def test_a_large_ledger_is_summarised_from_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "WHOLE_BYTES", 100)
    monkeypatch.setattr(preview, "SAMPLED_ROWS", 4)
    for month in (5, 6, 7):
        ledger(tmp_path / "data" / f"{month}.csv", written=f"2023-0{month}-{{:02}}")
    done = aml(empty_home(tmp_path), "add", "bank", tmp_path / "data", check=True)
    expected = (
        "sample only, the first rows of 5.csv, 7.csv: Payments 8 Span 2023-05-01 to 2023-07-04"
    )
    assert expected in words(done.stdout)


def test_a_sample_of_a_known_layout_or_with_a_label_file(tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "WHOLE_BYTES", 0)
    home = empty_home(tmp_path)
    row = "09:15:30,2023-02-03,11,22,70.25,Euro,Yen,UK,Japan,Cheque,1,Smurfing"
    known = aml(home, "add", "known", write(tmp_path / "a.csv", SAML_D_HEADER, row), check=True)
    assert "2023-02-03 09:15:30 11 22 70.25" in words(known.stdout)
    write(tmp_path / "data" / "a.csv", "day,from,to,amount", "1,a,b,5")
    write(tmp_path / "data" / "verdicts.csv", "account,label", "a,1", "b,0")
    listed = aml(home, "add", "listed", tmp_path / "data", check=True)
    assert "1 illicit (50.0%) and 1 licit, on accounts" in listed.stdout


def test_a_graph_is_summarised_unless_it_is_large(tmp_path, monkeypatch):
    home = empty_home(tmp_path)
    write(tmp_path / "data" / "nodes.csv", "node,label,f0", "a,1,0.5", "b,0,1.5")
    write(tmp_path / "data" / "edges.csv", "src,dst", "a,b")
    small = aml(home, "add", "small", tmp_path / "data", check=True)
    assert "Nodes 2 Features 1 Edges 1" in words(small.stdout)
    monkeypatch.setattr(preview, "WHOLE_BYTES", 0)
    assert "too large" in aml(home, "add", "large", tmp_path / "data", check=True).stdout


def test_a_bad_row_is_named(tmp_path):
    path = write(tmp_path / "a.csv", "day,from,to,amount", "1,a,b,5", "2,a,,5")
    shown = words(aml(empty_home(tmp_path), "add", "bank", path, check=True).stdout)
    assert "Bad rows: 1. The first is in a.csv, line 3, column 'to'" in shown
    assert "Correct the files or the entry" in shown


def test_a_file_without_rows_is_not_ready_to_run(tmp_path):
    path = write(tmp_path / "a.csv", "date,from,to,amount")
    assert "No payment could be read." in aml(empty_home(tmp_path), "add", "bank", path).stdout


def test_accounts_that_a_run_would_refuse_are_named(tmp_path):
    path = write(tmp_path / "a.csv", "day,from,to,amount", "1,0xab,b,5", "2,0xAB,b,5")
    assert "`account_case: lower`" in aml(empty_home(tmp_path), "add", "bank", path).stdout


@pytest.mark.parametrize("whole_bytes", [0, 10_000])
def test_bookings_are_not_shown_as_payments(tmp_path, monkeypatch, whole_bytes):
    monkeypatch.setattr(preview, "WHOLE_BYTES", whole_bytes)
    path = write(tmp_path / "a.csv", "day,from,to,amount,dc", "1,a,b,5,D", "2,a,b,5,C")
    shown = aml(empty_home(tmp_path), "add", "bank", path).stdout
    assert ("debit or credit flag" in shown, "Understood" in shown) == (True, False)


def test_the_top_level_encoding_is_used(tmp_path):
    (tmp_path / "a.csv").write_bytes("day,from,to,amount\n1,Jörg,b,5\n".encode("cp1252"))
    home = empty_home(tmp_path, "encoding: cp1252")
    assert "Jörg" in aml(home, "add", "bank", tmp_path / "a.csv", check=True).stdout


def test_answers_at_a_terminal_complete_the_entry(tmp_path):
    home = empty_home(tmp_path)
    header = "step,Bank,Von,Zielbank,An,amount,Betrug"
    path = table(tmp_path / "a.csv", header, lambda n: f"{n},x,a{n},y,b,5,{n % 2}")
    replies = ["99\n", "1, 2\n", "Zielbank,An\n", "Betrug\n", "hour\n"]
    status, shown = add_at_terminal(home, path, *replies)
    assert (status, "'99' is not a choice" in shown) == (0, True)
    source = home.settings("bank").source
    assert (source.columns.sender, source.columns.receiver) == (["Bank", "Von"], ["Zielbank", "An"])
    assert (source.columns.label, source.time_unit) == ("Betrug", "hour")


def test_enter_leaves_a_blank_and_giving_up_writes_nothing(tmp_path):
    home, path = empty_home(tmp_path), ledger(tmp_path / "a.csv", "step", "{}")
    before = home.settings_file.read_text()
    assert add_at_terminal(home, path, "\x04")[0] == 1
    assert home.settings_file.read_text() == before
    assert add_at_terminal(home, path, "\n")[0] == 0
    assert "time_unit is blank" in home.unfinished["bank"]


def test_no_control_character_reaches_the_terminal(tmp_path):
    title, clear, reverse = "\x1b]0;x\x07", "\x9b2J", "\u202e"
    header = f"day,from,An{title},amount,currency,note{clear}"
    rows = [f'1,a{title},"b\n{reverse}",5,{clear},c', "2,a,b,none,EUR,c"]
    path = write(tmp_path / f"a{title}.csv", header, *rows)
    status, shown = add_at_terminal(empty_home(tmp_path), path, "1\n", "\n")
    assert (status, r"'a\x1b]0;x\x07'" in shown, "Bad rows" in shown) == (0, True, True)
    assert shown.replace("\r\n", "").isprintable()
    narrow = write(tmp_path / f"b{title}.csv", "a,b", "1,2")
    refusal = aml(empty_home(tmp_path), "add", "bank", narrow)
    assert (refusal.returncode, r"b\x1b]0;x\x07.csv" in refusal.stderr) == (2, True)


@pytest.fixture
def unfinished(tmp_path):
    """A home in which `open` has a blank and `bank` has none."""
    home = empty_home(tmp_path)
    aml(home, "add", "open", ledger(tmp_path / "steps.csv", "step", "{}"), check=True)
    aml(home, "add", "bank", ledger(tmp_path / "dates.csv"), check=True)
    return home


@pytest.mark.parametrize(
    "command",
    [["run"], ["run", "--set", "time_unit=day"], ["score", "--out", "scores.csv"], ["promote"]],
)
def test_a_blank_stops_its_dataset(unfinished, tmp_path, command):
    done = aml(unfinished, *command, "open", cwd=tmp_path)
    assert done.returncode == 2
    assert "dataset open" in done.stderr
    assert "time_unit is blank. Write the unit of the column 'step'" in done.stderr
    assert "second, minute, hour, day" in done.stderr


def test_a_blank_stops_no_other_dataset(unfinished, caplog):
    definitions = build_code_location(unfinished)
    assert {spec.key.path[0] for spec in definitions.resolve_all_asset_specs()} == {"bank"}
    assert "time_unit is blank" in caplog.text


def test_a_blank_does_not_stop_the_sensor_that_all_datasets_share(unfinished):
    with socket.create_server(("127.0.0.1", 0)) as hook:
        address = f"webhook: http://127.0.0.1:{hook.getsockname()[1]}/"
        write(unfinished.settings_file, address, unfinished.settings_file.read_text())
        sensor = build_code_location(unfinished).resolve_sensor_def("failures_to_webhook")
        context = dg.build_sensor_context(dg.DagsterInstance.ephemeral())
        assert isinstance(sensor(context), dg.SkipReason)


def test_a_blank_is_filled_on_its_own_line(unfinished):
    lines = unfinished.settings_file.read_text().splitlines()
    write(unfinished.settings_file, *("    time_unit: week" if "???" in n else n for n in lines))
    assert unfinished.reread().settings("open").source.time_unit == "week"
