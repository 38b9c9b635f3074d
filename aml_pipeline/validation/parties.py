"""Signs that senders and receivers are two kinds of party, whose ids only happen to be alike."""

import re

import polars as pl

from aml_pipeline.settings.sources import (
    BookingsSource,
    LedgerColumns,
    LedgerSource,
    PaymentsSource,
)
from aml_pipeline.sources.values.text import ID_SEPARATOR

_CUSTOMER = re.compile("cust|client|user|card|buyer")
_OUTLET = re.compile("terminal|merchant|shop|store|retailer|seller|vendor|supplier")
_ACCOUNT = re.compile("account|acct|iban")
_FEWEST_IDS = 20
_SIZEABLE_SHARE = 0.1


def why_two_kinds(senders: pl.Series, receivers: pl.Series, source: PaymentsSource) -> str | None:
    """The first sign among the distinct ids of each side. None where a setting has settled it."""
    if not isinstance(source, LedgerSource) or isinstance(source, BookingsSource) or source.parties:
        return None
    senders, receivers = (
        ids.filter(~ids.is_in(source.external_accounts)) for ids in (senders, receivers)
    )
    columns = source.columns
    if len(columns.sender) != len(columns.receiver):
        return _shared_part(senders, receivers, columns)
    shared = senders.filter(senders.is_in(receivers.implode()))
    numbers = shared.filter(shared.str.contains(r"^\d+$"))
    if numbers.is_empty():
        return None
    sender, receiver = ", ".join(columns.sender), ", ".join(columns.receiver)
    overlap = f"{len(numbers):,} ids, such as {numbers.min()!r}, are in {sender!r} and {receiver!r}"
    if _name_two_kinds(sender.lower(), receiver.lower()):
        return f"{overlap}, whose names are those of two kinds of party"
    if _are_numbered_apart(senders, receivers):
        return f"{overlap}, which count up from the same start to different ends"
    return None


def _shared_part(senders: pl.Series, receivers: pl.Series, columns: LedgerColumns) -> str | None:
    """Ids of unequal parts never match, which is wrong if one side only lacks its bank."""
    has_wider_senders = len(columns.sender) > len(columns.receiver)
    wide, narrow = (senders, receivers) if has_wider_senders else (receivers, senders)
    parts = wide.str.split(ID_SEPARATOR).explode()
    found = narrow.filter(narrow.str.split(ID_SEPARATOR).list.last().is_in(parts.implode()))
    if len(found) <= _SIZEABLE_SHARE * len(narrow):
        return None
    return (
        f"`sender` and `receiver` have unequal numbers of columns, so no id is on both sides, "
        f"but {len(found):,} of one side's, such as {found.min()!r}, are part of the other's"
    )


def _name_two_kinds(sender: str, receiver: str) -> bool:
    # A customer's account and a merchant's account are numbered by the same bank.
    if _ACCOUNT.search(sender) and _ACCOUNT.search(receiver):
        return False
    has_one_outlet = bool(_OUTLET.search(sender)) != bool(_OUTLET.search(receiver))
    return has_one_outlet and bool(_CUSTOMER.search(sender) or _CUSTOMER.search(receiver))


def _are_numbered_apart(senders: pl.Series, receivers: pl.Series) -> bool:
    """Whether both sides fill the same low numbers, and one of them goes on well past the other."""
    sides = [ids.cast(pl.Int64, strict=False).sort() for ids in (senders, receivers)]
    if any(side.has_nulls() for side in sides):
        return False
    shorter, longer = sorted(sides, key=lambda side: side[-1])
    start, end = min(shorter[0], longer[0]), shorter[-1]
    low_numbers = end - start + 1
    within, beyond = (longer <= end).sum(), (longer > end).sum()
    both_fill_them = min(len(shorter), within) >= max(_FEWEST_IDS, low_numbers / 2)
    goes_on = beyond >= max(_FEWEST_IDS, _SIZEABLE_SHARE * len(longer))
    # One list of accounts is often numbered by going through the senders and then the receivers.
    # That leaves gaps among the receivers' low numbers, and none among their high ones.
    has_gaps = within < (1 - _SIZEABLE_SHARE) * low_numbers
    is_one_list = has_gaps and beyond == longer[-1] - end
    return both_fill_them and goes_on and not is_one_list
