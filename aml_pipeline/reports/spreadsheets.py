"""Tables for users, as Parquet or as CSV that a spreadsheet will not run."""

from pathlib import Path

import polars as pl

from aml_pipeline.errors import UserError

_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^-\d+(\.\d+)?$"


def write_table(
    table: pl.DataFrame, path: Path, delimiter: str = ",", encoding: str = "utf-8"
) -> None:
    """In CSV, an apostrophe precedes text that reads as a formula."""
    if path.suffix.lower() != ".csv":
        table.write_parquet(path)
        return
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    safe = table.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep())
    if encoding == "utf-8":
        safe.write_csv(path, separator=delimiter)
        return
    try:
        path.write_bytes(safe.write_csv(separator=delimiter).encode(encoding))
    except UnicodeEncodeError as error:
        unwritable = error.object[error.start : error.end]
        raise UserError(
            f"{encoding} cannot hold {unwritable!r}. Write Parquet, or set `labels.encoding`."
        ) from None
