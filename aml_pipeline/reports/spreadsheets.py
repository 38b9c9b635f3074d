"""Tables for users, as Parquet or as CSV that a spreadsheet will not run."""

from pathlib import Path

import polars as pl

from aml_pipeline.errors import UserError

_FORMULA, _NUMBER = r"^\s*[=+\-@]|^[\t\r]", r"^-\d+(\.\d+)?$"


def check_destination(path: Path, suffixes: tuple[str, ...] = (".parquet", ".csv")) -> None:
    if path.suffix.lower() not in suffixes:
        raise UserError(
            f"Cannot tell the format of {path}. End its name in {' or '.join(suffixes)}."
        )
    if not path.absolute().parent.is_dir():
        raise UserError(f"Cannot write {path}: its folder does not exist. Create it first.")


def write_table(table: pl.DataFrame, path: Path) -> None:
    """Appears whole or not at all. In CSV, an apostrophe precedes text that reads as a formula."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        if path.suffix.lower() == ".csv":
            text = pl.col(pl.String)
            is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
            safe = pl.when(is_formula).then("'" + text).otherwise(text).name.keep()
            table.with_columns(safe).write_csv(draft)
        else:
            table.write_parquet(draft)
        draft.replace(path)
    except (PermissionError, IsADirectoryError) as error:
        raise UserError(f"Cannot write {path}: {error}. Choose another place.") from error
    finally:
        draft.unlink(missing_ok=True)
