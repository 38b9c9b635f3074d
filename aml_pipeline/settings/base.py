"""The building blocks of every settings section."""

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


def _checked_duration(text: str) -> str:
    microseconds(text)
    return text


DataPath = Annotated[Path, AfterValidator(_beside_settings_file)]
Duration = Annotated[str, AfterValidator(_checked_duration)]
Moment = Annotated[float | datetime | date, BeforeValidator(parse_moment)]
