"""Has Great Expectations judge a frame. It has no data context, and so sends no telemetry."""

import warnings
from datetime import date

import pandas as pd
from great_expectations.core import ExpectationValidationResult
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.execution_engine import PandasExecutionEngine
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from great_expectations.validator.validator import Validator

from aml_pipeline.errors import UserError
from aml_pipeline.validation.findings import EXAMPLE_COUNT
from aml_pipeline.validation.suite_file import SavedExpectation

# These say how to run an expectation and what to report, which is not for the suite to choose.
_RUN_OPTIONS = ("batch_id", "catch_exceptions", "result_format")
_RUNTIME = {
    "catch_exceptions": True,
    "result_format": {"result_format": "SUMMARY", "partial_unexpected_count": EXAMPLE_COUNT},
}


def configure(saved: SavedExpectation) -> ExpectationConfiguration:
    """The expectation, once Great Expectations has accepted its type and its arguments."""
    kwargs = {name: value for name, value in saved.kwargs.items() if name not in _RUN_OPTIONS}
    try:
        written = ExpectationConfiguration(saved.type, kwargs, meta={"check": saved.check})
        configuration = written.to_domain_obj().configuration
    except (GreatExpectationsError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise UserError(f"Great Expectations refuses {saved.check} ({cause}).") from None
    for bound in ("min_value", "max_value"):
        if isinstance(moment := configuration.kwargs.get(bound), date):
            configuration.kwargs[bound] = _in_utc(moment)
    return configuration


def _in_utc(moment: date) -> str:
    """The file's times are in UTC and name no zone. pandas compares them with no other kind."""
    return pd.to_datetime(moment, utc=True).tz_localize(None).isoformat()


def validate(
    frame: pd.DataFrame, configurations: list[ExpectationConfiguration]
) -> dict[str, ExpectationValidationResult]:
    """The result of each expectation, by the name of its check."""
    if not configurations:
        return {}
    engine = PandasExecutionEngine()
    engine.load_batch_data("file", frame)
    validator = Validator(engine)
    validator.metrics_calculator.show_progress_bars = False
    with warnings.catch_warnings():
        # pandas warns of harmless things, such as a group in a user's regular expression.
        warnings.simplefilter("ignore")
        results = validator.graph_validate(configurations, _RUNTIME)
    # The engine refers to itself, so it would keep the frame until the next garbage collection.
    engine.load_batch_data("file", pd.DataFrame())
    return {
        result.expectation_config.meta["check"]: result
        for result in results
        if result.expectation_config and result.expectation_config.meta
    }
