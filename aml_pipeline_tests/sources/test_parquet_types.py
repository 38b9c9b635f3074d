from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import Spelling
from aml_pipeline.sources.files import DataFile
from aml_pipeline.sources.raw_table import column_names
from aml_pipeline_tests.sources.ledgers import content, faults, moment, read, write

ROWS = {
    "time": ["1", "2", "3", "4"],
    "from": ["12345", "0", "1200", "12345678901234567890123"],
    "to": ["7", "100", "-1", "7"],
    "amount": ["1234.56", "0", "1.234", "98765432.19"],
    "code": ["5411", "10", "5411", "0"],
    "fee": ["0.0000001", "2.5", "0", "100"],
    "sar": ["1", "0", "0", "1"],
}
SETTINGS = {"columns": {"label": "sar"}, "attributes": ["code", "fee"], "text_attributes": ["code"]}


def write_parquet(path, columns, **options):
    pq.write_table(pa.table(columns), path, **options)
    return path


@pytest.mark.parametrize("spelling", [{}, {"decimal_mark": ","}])
@pytest.mark.parametrize(
    "decimal", [pa.decimal128(38, 10), pa.decimal256(76, 38), pa.decimal256(40, 9)], ids=str
)
def test_decimals_give_the_payments_of_the_csv_file(tmp_path, decimal, spelling):
    lines = map(",".join, [ROWS, *zip(*ROWS.values(), strict=True)])
    clean = read(write(tmp_path / "a.csv", *lines), **SETTINGS)
    typed = {name: pa.array(map(Decimal, cells), decimal) for name, cells in ROWS.items()}
    tables = read(write_parquet(tmp_path / "a.parquet", typed), **SETTINGS, **spelling)
    assert (len(tables["payments"]), faults(tables)) == (4, [])
    assert content(tables) == content(clean)
    assert content(tables, "labels") == content(clean, "labels")


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_times_are_instants_in_utc(tmp_path, store_schema):
    times = pa.array([datetime(2024, 7, 1, 10, 30), datetime(9999, 12, 31)], pa.timestamp("us"))
    columns = {"time": times, "from": ["a", "a"], "to": ["b", "b"], "amount": [1, 2]}
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    path = write_parquet(tmp_path / "a.parquet", columns, **options)
    found = read(path, time_zone="Europe/Berlin")["payments"]["time"]
    assert found.to_list() == [moment(2024, 7, 1, 10, 30), moment(9999, 12, 31)]


@pytest.mark.parametrize("rows", [0, 1])
def test_wide_decimals_are_listed_and_nested_ones_are_refused(tmp_path, rows):
    wide = pa.array([Decimal(5)] * rows, pa.decimal256(76, 38))
    nested = pa.StructArray.from_arrays([wide], ["value"])
    columns = {"time": wide, "from": wide, "to": wide, "amount": wide, "fees": nested}
    path = write_parquet(tmp_path / "a.parquet", columns)
    assert column_names(DataFile(path, path.name), Spelling()) == ["time", "from", "to", "amount"]
    assert read(path)["payments"]["amount"].to_list() == [5] * rows
    with pytest.raises(UserError, match=r"a\.parquet: column 'fees' holds struct"):
        read(path, attributes=["fees"])
