"""Account ids, spelt so that each party has one id and each id names one party."""

from collections.abc import Sequence

import polars as pl

from aml_pipeline.settings.sources import LedgerSource, PaymentsSource
from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.values.text import in_case, read_ids

_RECEIVER_PREFIX = "receiver:"
_ADVICE = "; if it stands for the outside world, list it in `external_accounts`"


def read_accounts(table: RawTable, columns: Sequence[str], source: LedgerSource) -> pl.Series:
    """An external account keeps the spelling of the settings, by which later steps know it."""
    declared = pl.Series(source.external_accounts, dtype=pl.String)
    external = dict(zip(in_case(declared, source.account_case), declared, strict=True))
    accounts = read_ids(table, columns, list(external), source.account_case, _ADVICE)
    respelt = {read: spelt for read, spelt in external.items() if read != spelt}
    return accounts.replace(respelt) if respelt else accounts


def without_quotes(accounts: pl.Series, source: PaymentsSource) -> pl.Series:
    """Some exports write the account C1 as 'C1'. An external one stays as the settings have it."""
    if not accounts.str.ends_with("'").any():
        return accounts
    bare = accounts.str.replace_all(r"(^|/)'([^'/]+)'", "${1}${2}")
    return accounts.zip_with(accounts.is_in(source.external_accounts), bare)


def apart_from_senders(receivers: pl.Series, source: LedgerSource) -> pl.Series:
    """With `parties: separate`, a prefix tells receiver 7 from sender 7."""
    if source.parties != "separate":
        return receivers
    # The prefix has the case of the ids, so that a label file can name a receiver.
    prefix = in_case(pl.Series([_RECEIVER_PREFIX]), source.account_case).item()
    return receivers.zip_with(receivers.is_in(source.external_accounts), prefix + receivers)
