"""Source folders: partitions, part files, links, and files that are no tables."""

import io
import re
import zipfile

import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.propose.recognise import propose_entry
from aml_pipeline.sources.files import find_paths, would_find
from aml_pipeline.sources.formats import read_source
from aml_pipeline_tests.sources.ledgers import HEADER, content, faults, ledger, read, write
from aml_pipeline_tests.sources.readings import pinned_run, read_both_ways

JOB, OTHER_JOB = "3f2a9c1e-77b0-4d5e-9a41-0c6de8b1f203", "b81d04aa-1c2f-4e6b-8f70-5a9e3d27c614"
TWIN, OTHER = "2024-03-01,a,b,5", "2024-03-02,b,c,7"


def save(path, *lines):
    """As CSV if the name says so, and otherwise as Parquet."""
    write(path, *lines)
    if path.suffix != ".csv":
        pl.read_csv(path.read_bytes()).write_parquet(path)
    return path


def clean(folder, *lines, **settings):
    return content(read(write(folder / "clean.csv", *lines), **settings))


@pytest.mark.parametrize("name", ["part-00000.csv", "part-00000.snappy.parquet", "000000_0"])
def test_folder_names_are_columns(tmp_path, name):
    for folder in (
        "time=2024-03-01 09%3A30%3A00/Branch%2FDesk=007",
        "time=2024-03-02/Branch%2FDesk=a%2Fb+c%3D",
        "time=2024-03-02/Branch%2FDesk=__HIVE_DEFAULT_PARTITION__",
    ):
        save(tmp_path / "in" / folder / name, "from,to,amount", "a,b,5")
        write(tmp_path / "in" / folder / f".{name}.crc", "crc")
    write(tmp_path / "in/_SUCCESS")
    rows = ["2024-03-01 09:30,a,b,5,007", "2024-03-02,a,b,5,a/b+c=", "2024-03-02,a,b,5,"]
    expected = clean(tmp_path, f"{HEADER},Branch/Desk", *rows, attributes=["branch/desk"])
    assert read_both_ways(tmp_path, tmp_path / "in", attributes=["branch/desk"]) == expected


def test_a_column_in_the_file_comes_before_the_folder_of_its_name(tmp_path):
    write(tmp_path / "in/Time=2024-03/a.csv", HEADER, TWIN)
    assert content(read(tmp_path / "in")) == clean(tmp_path, HEADER, TWIN)


def test_a_partition_without_a_time_has_bad_rows(tmp_path):
    save(tmp_path / "time=__HIVE_DEFAULT_PARTITION__/a.parquet", "from,to,amount", "a,b,5")
    assert faults(read(tmp_path)) == [("time", 1)]


def test_a_renamed_partition_changes_the_fingerprint(tmp_path):
    file = save(tmp_path / "in/time=2024-03-01/a.parquet", "from,to,amount", "a,b,5")
    before = pinned_run(tmp_path, "in").source_digest
    file.parent.rename(tmp_path / "in/time=2024-03-02")
    assert pinned_run(tmp_path, "in").source_digest != before


def test_a_partition_is_proposed_as_the_time(tmp_path):
    save(tmp_path / "booking_date=2024-03-01/a.parquet", "sender,receiver,amount", "a,b,5.5")
    assert propose_entry(tmp_path, tmp_path).entry["columns"]["time"] == "booking_date"


def test_bookings_are_refused_when_their_direction_is_a_partition(tmp_path):
    write(tmp_path / "side=D/a.csv", HEADER, TWIN)
    write(tmp_path / "side=C/a.csv", HEADER, OTHER)
    with pytest.raises(UserError, match="'side' is a debit or credit flag"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize("folder", ["verdict={verdict}", "verdict={verdict}/account={account}"])
def test_label_files_have_partitions_too(tmp_path, name, folder):
    for account, verdict in [("a", "illicit"), ("b", "licit")]:
        path = tmp_path / "labels" / folder.format(verdict=verdict, account=account) / name
        save(path, *(["note", "seen"] if "account" in folder else ["account", account]))
    labels = {"path": tmp_path / "labels", "id": "account", "label": "verdict"}
    tables = read(write(tmp_path / "pay.csv", HEADER, TWIN), unit="account", labels=labels)
    assert tables["labels"].select("id", "label").sort("id").rows() == [("a", 1), ("b", 0)]


@pytest.mark.parametrize(
    "names",
    [
        (f"part-00000-{JOB}-c000.snappy.parquet", f"part-00001-{JOB}-c001.snappy.parquet"),
        (f"desk=1/part-00000-{JOB}.c000.csv", f"desk=2/part-00000-{JOB}.c000.csv"),
        (f"part-00000-tid-8-{JOB}-41-1-c000.csv", f"part-00001-tid-8-{JOB}-42-1-c000.csv"),
        ("000000_0", "000001_0"),
        ("march_part1.csv", "march_part2.csv"),
    ],
)
def test_equal_payments_in_parts_of_one_export_are_two(tmp_path, names):
    save(tmp_path / "in" / names[0], HEADER, TWIN, TWIN)
    save(tmp_path / "in" / names[1], HEADER, OTHER, TWIN)
    expected = clean(tmp_path, HEADER, TWIN, TWIN, TWIN, OTHER)
    assert content(read(tmp_path / "in")) == expected


@pytest.mark.parametrize(
    "names",
    [
        ("day1.csv", "day2.csv"),
        ("part-20240301.csv", "part-20240302.csv"),
        ("march_part1.csv", "april_part1.csv"),
        ("part-0.csv", "part-0.parquet"),
        (f"part-00000-{JOB}-c000.csv", f"part-00001-{OTHER_JOB}-c000.csv"),
        ("night=1/part-00000.csv", "night=2/part-00000.csv"),
    ],
)
def test_equal_payments_in_two_exports_are_one(tmp_path, names):
    save(tmp_path / "in" / names[0], HEADER, TWIN)
    save(tmp_path / "in" / names[1], HEADER, OTHER, TWIN)
    assert content(read(tmp_path / "in")) == clean(tmp_path, HEADER, TWIN, OTHER)


def test_two_exports_in_parts_overlap_as_wholes(tmp_path):
    for export in ("monday", "tuesday"):
        write(tmp_path / "in" / export / "_SUCCESS")
        write(tmp_path / "in" / export / "desk=1/part-0.csv", HEADER, TWIN, TWIN)
        write(tmp_path / "in" / export / "desk=2/part-0.csv", HEADER, OTHER, TWIN)
    expected = clean(tmp_path, HEADER, TWIN, TWIN, TWIN, OTHER)
    assert read_both_ways(tmp_path, tmp_path / "in") == expected


def test_a_part_that_is_given_twice_adds_no_payment(tmp_path):
    parts = [write(tmp_path / f"part-{number}.csv", HEADER, TWIN) for number in (0, 1)]
    tables = read_source(ledger(tmp_path), [*parts, parts[1]])
    assert content(tables) == clean(tmp_path, HEADER, TWIN, TWIN)


def test_equal_payments_in_parts_keep_their_own_labels(tmp_path):
    rows, header = [f"{TWIN},1", f"{TWIN},0"], f"{HEADER},bad"
    for number, row in enumerate(rows):
        write(tmp_path / f"in/part-{number}.csv", header, row)
    whole = read(write(tmp_path / "clean.csv", header, *rows), {"label": "bad"})
    assert content(read(tmp_path / "in", {"label": "bad"}), "labels") == content(whole, "labels")


def zipped(path, entries):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return path


def test_a_zipped_export_is_read_as_its_folder_is(tmp_path):
    part = "from,to,amount\na,b,5\n"
    parquet = io.BytesIO()
    pl.read_csv(part.encode()).write_parquet(parquet)
    entries = {"time=2024-03-01/000000_0": part, "time=2024-03-01/000001_0": parquet.getvalue()}
    path = zipped(tmp_path / "a.zip", entries | {"_SUCCESS": "", "README.txt": "Payments"})
    assert read_both_ways(tmp_path, path) == clean(tmp_path, HEADER, TWIN, TWIN)


@pytest.mark.parametrize(
    ("entry", "message"), [("b.json", "holds b.json"), ("_delta_log/0.json", "a Delta table")]
)
def test_a_zip_with_more_than_tables_is_refused(tmp_path, entry, message):
    with pytest.raises(UserError, match=message):
        read(zipped(tmp_path / "a.zip", {"a.csv": f"{HEADER}\n{TWIN}\n", entry: "{}"}))


@pytest.mark.parametrize("pattern", ["in", "in/**/day*"])
def test_linked_folders_are_read_once(tmp_path, pattern):
    write(tmp_path / "in/new/day2", HEADER, OTHER)
    write(tmp_path / "archive/day1.csv", HEADER, TWIN)
    for link, target in [("old", "archive"), ("latest", "in/new"), ("loop", "in"), ("up", ".")]:
        (tmp_path / "in" / link).symlink_to(tmp_path / target)
    assert find_paths(tmp_path / pattern) == [
        tmp_path / "in/new/day2",
        tmp_path / "in/old/day1.csv",
    ]
    assert content(read(tmp_path / pattern)) == clean(tmp_path, HEADER, TWIN, OTHER)
    assert would_find(tmp_path / pattern, tmp_path / "archive/day3.csv")


@pytest.mark.parametrize("name", ["day2.json", "day2.csv.bz2", "sub/day1.csv.old"])
def test_a_file_of_another_kind_is_named(tmp_path, name):
    write(tmp_path / "day1.csv", HEADER, TWIN)
    assert would_find(tmp_path, tmp_path / name)
    write(tmp_path / name, HEADER, OTHER)
    with pytest.raises(UserError, match=re.escape(name)):
        read(tmp_path)
    assert would_find(tmp_path, tmp_path / "scores.csv")
    assert len(read(tmp_path / "*.csv")["payments"]) == 1


def test_a_link_that_leads_nowhere_is_named(tmp_path):
    write(tmp_path / "in/day1.csv", HEADER, TWIN)
    (tmp_path / "in/archive").symlink_to(tmp_path / "unmounted")
    with pytest.raises(UserError, match=r"archive .*leads nowhere"):
        read(tmp_path / "in")


def test_a_hudi_table_is_refused(tmp_path):
    write(tmp_path / ".hoodie/hoodie.properties")
    with pytest.raises(UserError, match="is a Hudi table"):
        read(tmp_path)


def test_documentation_and_litter_are_left_alone(tmp_path):
    table = write(tmp_path / "day1.csv", HEADER, TWIN)
    for name in ("README", "readme.txt", "fields.md", "aml.yaml", "_committed_17", "a.csv.sha256"):
        assert not would_find(tmp_path, write(tmp_path / name, "words"))
    assert find_paths(tmp_path) == [table]


def test_a_stray_file_among_the_labels_does_not_stop_scoring(tmp_path):
    write(tmp_path / "in/day1.csv", HEADER, TWIN)
    write(tmp_path / "in/labels/late.json", "{}")
    labels = {"path": tmp_path / "in/labels", "id": "account"}
    source = ledger(tmp_path / "in", unit="account", labels=labels)
    assert len(read_source(source, labels=False)["payments"]) == 1
    with pytest.raises(UserError, match=r"late\.json"):
        read_source(source)
