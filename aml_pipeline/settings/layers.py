"""Merges defaults, a preset, the file and overrides into validated settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from aml_pipeline.errors import UserError
from aml_pipeline.settings.operations import HomeSettings
from aml_pipeline.settings.passwords import without_passwords
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.settings.presets import FORMAT_DEFAULTS, FORMAT_PRESETS, LEDGER_DEFAULTS, PRESETS
from aml_pipeline.settings.reading import suggest
from aml_pipeline.settings.reference import describe_settings
from aml_pipeline.settings.sources import SOURCE_TYPES, PaymentsSource

Model = TypeVar("Model", bound=BaseModel)

# A value that starts with this mark is a blank. The words after the mark say what to write.
BLANK = "???"
STATE_FOLDER = ".aml"

_UNKNOWN_NAME = ("extra_forbidden", "unexpected_keyword_argument")  # pydantic's kinds of error
_BESIDE_THE_SOURCE = [name for name in Settings.model_fields if name != "source"]


def merge(layers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Later layers win. `a.b: 1` means `a: {b: 1}`."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for dotted, value in layer.items():
            name, _, rest = str(dotted).partition(".")
            nested = {rest: value} if rest else value
            if isinstance(nested, Mapping):
                earlier = merged.get(name)
                nested = merge([earlier if isinstance(earlier, Mapping) else {}, nested])
            merged[name] = nested
    return merged


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under their dotted names."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        is_section = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{name}.") if is_section else {prefix + name: value}
    return flat


def find_blanks(entry: Mapping[str, Any]) -> dict[str, str]:
    """The settings that nobody has decided yet, each with what to write in it."""
    return {
        name: value.removeprefix(BLANK).strip() or "its value"
        for name, value in flatten(merge([entry])).items()
        if isinstance(value, str) and value.startswith(BLANK)
    }


def validated(
    model: type[Model],
    values: Any,
    file: Path,
    place: str,
    *also_known: type[BaseModel],
    copies: Path | None = None,
) -> Model:
    """`copies` is the folder for the local copies of a dataset's remote tables."""
    try:
        return model.model_validate(values, context={"folder": file.parent, "copies": copies})
    except ValidationError as error:
        sections: list[type[BaseModel]] = [model, *also_known]
        known = [name for section in sections for name in describe_settings(section)]
        known += sorted({name.partition(".")[0] for name in known if "." in name})
        problems = "\n".join(f"  {_explain(problem, known)}" for problem in error.errors())
    # It is raised out here, since pydantic's error quotes the values, and so any password.
    raise UserError(f"{file}, {place} (with any overrides):\n{problems}")


def _explain(problem: Any, known: Sequence[str]) -> str:
    name = ".".join(map(str, problem["loc"]))
    if problem["type"] in _UNKNOWN_NAME:
        if name in HomeSettings.model_fields:
            return f"{name} is shared by all datasets. Set it at the top level of the file."
        return f"{name} is not a setting.{suggest(name, known)}"
    if problem["type"] == "missing":
        return f"{name} is missing. Add it."
    reason = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], dict):
        return f"{name}: {reason}" if name else reason
    return f"{name} is {without_passwords(repr(problem['input']))}: {reason}"


def resolve(
    layers: Sequence[Mapping[str, Any]],
    preset: str,
    file: Path,
    dataset: str,
    state: Path | None = None,
) -> Settings:
    if preset not in PRESETS:
        raise UserError(f"There is no preset {preset!r}.{suggest(preset, PRESETS)}")
    given, place = merge(layers), f"dataset {dataset}"
    format_name = str(given.get("format") or "missing").lower()
    if format_name not in SOURCE_TYPES:
        raise UserError(
            f"{file}, {place}: `format` is {format_name}.{suggest(format_name, SOURCE_TYPES)}"
        )
    given["format"] = format_name
    source_type = SOURCE_TYPES[format_name]
    ledger_defaults = LEDGER_DEFAULTS if issubclass(source_type, PaymentsSource) else {}
    presets = [PRESETS[preset], FORMAT_PRESETS.get((preset, format_name), {})]
    given = _without_cleared(given, source_type)
    values = merge([ledger_defaults, FORMAT_DEFAULTS.get(format_name, {}), *presets, given])
    # A misspelt name goes to the source, so that it is reported beside the name that is missing.
    own = {name: values.pop(name) for name in _BESIDE_THE_SOURCE if name in values}
    copies = (state or file.parent / STATE_FOLDER) / "remote" / dataset
    source = validated(source_type, values, file, place, Settings, HomeSettings, copies=copies)
    return validated(Settings, own | {"source": source}, file, place)


def _without_cleared(
    values: Mapping[str, Any], source_type: type[BaseModel], section: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Null clears a setting. One that must have a value is left out, and so gets its default."""
    kept = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            kept[name] = _without_cleared(value, source_type, (*section, name))
        elif value is not None or not _refuses_null((*section, name), source_type):
            kept[name] = value
    return kept


def _refuses_null(path: tuple[str, ...], source_type: type[BaseModel]) -> bool:
    model = Settings if path[0] in _BESIDE_THE_SOURCE else source_type
    try:
        model.model_validate(merge([{".".join(path): None}]))
    except ValidationError as error:
        return any(
            problem["loc"][: len(path)] == path and problem["type"] not in _UNKNOWN_NAME
            for problem in error.errors()
        )
    return False
