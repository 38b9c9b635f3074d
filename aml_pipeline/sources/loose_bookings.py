"""Makes payments of bookings that are read into memory, as admission does of stored ones."""

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.bookings import BookingsSource
from aml_pipeline.sources.aliases import is_own
from aml_pipeline.sources.bookings import ACCOUNT
from aml_pipeline.sources.directions import TELLING_ROWS, why_unsigned
from aml_pipeline.sources.tables import REJECTED_SCHEMA


def refuse_unsigned(bookings: pl.DataFrame, source: BookingsSource, is_whole: bool) -> None:
    """A few rows that are given to a model may all be credits. A whole dataset may not."""
    is_telling = len(bookings) >= (1 if is_whole else TELLING_ROWS)
    if source.columns.is_signed and is_telling and not bookings["is_debit"].any():
        raise UserError(why_unsigned(bookings["file"][0], source))


def split_off_strangers(
    bookings: pl.DataFrame, source: BookingsSource, accounts: pl.DataFrame | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The bookings on accounts that `accounts` has, and the others as rejected rows."""
    if accounts is None:
        return bookings, REJECTED_SCHEMA.to_frame()
    is_known = is_own(bookings.select(ACCOUNT).to_series(), accounts)
    table = "accounts" if source.accounts else "owners"
    rejected = bookings.filter(~is_known).with_columns(
        kind=pl.lit("id"),
        column=pl.lit(source.columns.account[-1]),
        value=ACCOUNT,
        reason=pl.lit(f"the table `{table}` lacks this account; add it there"),
    )
    return bookings.filter(is_known), rejected.select(REJECTED_SCHEMA.names())
