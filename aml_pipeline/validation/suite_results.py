"""Says why an expectation is unmet, from what Great Expectations found in each batch."""

from typing import Any

import pandas as pd
from great_expectations.core import ExpectationValidationResult

from aml_pipeline.validation.findings import EXAMPLE_COUNT, LONGEST_VALUE

_LONGEST_REMARK = 300


def find_fault(results: list[ExpectationValidationResult], mostly: float) -> str | None:
    """None where the expectation is met. `mostly` is a share of the file, and not of a batch."""
    for result in results:
        if cause := _exception_message(result):
            return f"It could not be judged: {cause[:_LONGEST_REMARK]}"
    failed = [result.result for result in results if not result.success]
    if not failed:
        return None
    if not all(found.get("unexpected_count") for found in failed):
        return f"Observed: {str(failed[0].get('observed_value'))[:_LONGEST_REMARK]}"
    counts = [result.result for result in results]
    unexpected = sum(found.get("unexpected_count") or 0 for found in counts)
    if not all("element_count" in found for found in counts):
        values = ", ".join(map(_shown, failed[0].get("partial_unexpected_list", [])))
        return f"Unexpected values: {unexpected:,}. {values}"
    judged = sum(found["element_count"] - (found.get("missing_count") or 0) for found in counts)
    if len(results) > 1 and (judged - unexpected) / judged >= mostly:
        return None
    return "\n".join([f"Unexpected rows: {unexpected:,} of {judged:,}.", *_examples(results)])


def _exception_message(result: ExpectationValidationResult) -> str | None:
    """Great Expectations reports either one exception, or one for each metric that raised."""
    info = result.exception_info or {}
    reports = [info] if "raised_exception" in info else list(info.values())
    for report in reports:
        if report["raised_exception"]:
            return str(report["exception_message"]) or "an error without a message"
    return None


def _examples(results: list[ExpectationValidationResult]) -> list[str]:
    examples = []
    for result in results:
        lines = result.result.get("partial_unexpected_index_list") or []
        values = result.result.get("partial_unexpected_list") or []
        pairs = zip(lines, values, strict=False)
        examples += [f"  line {line}: {_shown(value)}" for line, value in pairs]
    return examples[:EXAMPLE_COUNT]


def _shown(value: Any) -> str:
    """One cell, or the cells of an expectation about several columns."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value))
    if pd.isna(value):
        return "empty"
    return repr(value[:LONGEST_VALUE]) if isinstance(value, str) else str(value)
