"""Great Expectations judges the counts. It cannot read Polars, and counts keep it fast."""

from pathlib import Path

import great_expectations as gx
import pandas as pd
from great_expectations.core import ExpectationSuiteValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.expectations import ExpectColumnMaxToBeBetween

from aml_pipeline.engine.checks import Check
from aml_pipeline.validation.data_docs import write_data_docs
from aml_pipeline.validation.findings import Finding


def judge(
    subject: str, rules: dict[str, str], findings: dict[str, Finding], docs: Path
) -> list[Check]:
    """A check for each rule, in order, with Data Docs written to `docs`."""
    result = _run_suite(subject, rules, findings)
    passed = {
        outcome.expectation_config.kwargs["column"]: bool(outcome.success)
        for outcome in result.results
        if outcome.expectation_config
    }
    checks = [findings[rule].check(rule, passed[rule]) for rule in rules]
    write_data_docs(subject, result, checks, docs)
    return checks


def _run_suite(
    subject: str, rules: dict[str, str], findings: dict[str, Finding]
) -> ExpectationSuiteValidationResult:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    expectations = [
        ExpectColumnMaxToBeBetween(column=rule, max_value=findings[rule].allowed, description=text)
        for rule, text in rules.items()
    ]
    counts = pd.DataFrame({rule: [findings[rule].count] for rule in rules})
    asset = context.data_sources.add_pandas("counts").add_dataframe_asset("faults")
    batch = asset.add_batch_definition_whole_dataframe("all").get_batch({"dataframe": counts})
    return batch.validate(gx.ExpectationSuite(subject, expectations))
