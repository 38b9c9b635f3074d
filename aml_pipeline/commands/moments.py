"""Reads the times that options name."""

from datetime import date

from aml_pipeline.errors import UserError
from aml_pipeline.settings.clock import parse_moment


def read_moment(text: str, option: str) -> float | date:
    try:
        return parse_moment(text)
    except ValueError as error:
        raise UserError(f"{option} is {text!r}: {error}.") from None
