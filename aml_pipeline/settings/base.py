"""The building blocks of every settings section."""

import re
from datetime import date, datetime
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationInfo

from aml_pipeline.settings.clock import microseconds, parse_moment


class Section(BaseModel):
    """A group of settings. An unknown name is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


def _beside_settings_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context["folder"] if info.context else Path.cwd()
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path.parts[0]} is nobody's home; write the path in full") from None


def _refuse_url(path: object) -> object:
    if isinstance(path, str) and re.match(r"[\w+]+://", path):
        raise ValueError(
            "this is not a path on this machine; only the `path` of payments, labels, nodes or "
            "edges may be an s3:// URL, and a database goes under `sql`"
        )
    return path


def _checked_duration(text: str) -> str:
    microseconds(text)
    return text


DataPath = Annotated[Path, BeforeValidator(_refuse_url), AfterValidator(_beside_settings_file)]
Duration = Annotated[str, AfterValidator(_checked_duration)]
Moment = Annotated[float | datetime | date, BeforeValidator(parse_moment)]
