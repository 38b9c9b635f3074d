"""Which files must be read again because the settings that spell them out have changed."""

from typing import Any

from aml_pipeline.ledger.contents import Contents
from aml_pipeline.ledger.standards import Standards
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.sources import BookingsSource, LedgerSource, Spelling
from aml_pipeline.sources.conventions import SETTLED
from aml_pipeline.sources.payment_ids import LABEL_FIELDS
from aml_pipeline.sources.tables import BATCH

_LABEL_VALUES = ("illicit_values", "licit_values", "unknown_values")


def spelling_of(source: LedgerSource, standards: Standards) -> dict[str, Any]:
    spelling = {name: getattr(source, name) for name in Spelling.model_fields}
    others = {"external_accounts": source.external_accounts, "retention": standards.retention}
    if isinstance(source, BookingsSource):
        others |= source.model_dump(include={"debit_values", "credit_values", "debit_sign"})
    return spelling | label_spelling(source) | others


def label_spelling(source: LedgerSource) -> dict[str, Any]:
    columns = {name: getattr(source.columns, name) for name in LABEL_FIELDS}
    values = {name: getattr(source, name) for name in _LABEL_VALUES}
    return columns | values | {"missing": source.missing if source.columns.label else None}


def files_to_read_again(before: LedgerVersion, after: Contents, has_news: bool) -> set[str]:
    """A file that is held whole is also tried again when others come, as they may settle it."""
    old, new = before.contents.spelling, after.spelling
    current = [
        batch for batch in before.contents.batches if batch.is_current and not batch.is_forgotten
    ]
    changed = {name for name in new if old.get(name) != new[name]}
    if not all(_only_confirms(before.contents, name, new[name]) for name in changed):
        return {batch.path for batch in current}
    faulty = set(before.unreadable()[BATCH]) if changed else set()
    may_pass = changed or has_news or before.contents.suite != after.suite
    return {
        batch.path
        for batch in current
        if batch.number in faulty
        or (batch.held_by and (may_pass or batch.digest in after.as_written))
        or (batch.unmet and before.contents.suite != after.suite)
    }


def _only_confirms(before: Contents, name: str, value: Any) -> bool:
    """Whether a new setting cannot change a file that was read without a fault."""
    if name not in SETTLED or before.spelling.get(name) is not None:
        return False
    return getattr(before.conventions, name) in (value, "mixed")
