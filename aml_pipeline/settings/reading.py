"""YAML as settings need it, and help with misspelt names."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

import yaml

from aml_pipeline.errors import UserError
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.settings.reference import text_settings
from aml_pipeline.settings.sources import SOURCE_TYPES

_NULL_WORDS = ("", "~", "null", "Null", "NULL")
_MOST_SUGGESTED, _MOST_LISTED = 3, 30


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, which would silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"`{key.value}` is given twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}


def _integer_or_text(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> int | str:
    # YAML reads 007 as octal and 12:30 as base 60, but here they are ids and times.
    return int(node.value) if re.fullmatch(r"0|-?[1-9]\d*", node.value) else node.value


def _boolean_or_text(loader: yaml.SafeLoader, node: yaml.ScalarNode) -> bool | str:
    # A column may be called `no` or `on`; a setting that is a switch still takes those words.
    word = node.value.lower()
    return word == "true" if word in ("true", "false") else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _integer_or_text)
_Loader.add_constructor("tag:yaml.org,2002:bool", _boolean_or_text)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{origin}{line}: {error.problem}. Correct the YAML there.") from error
    except yaml.YAMLError as error:
        raise UserError(f"{origin} is not UTF-8 text ({error}). Save it as UTF-8.") from error
    except ValueError as error:
        raise UserError(f"{origin} holds a date that does not exist: {error}.") from error


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`--set` arguments as dotted names and their values."""
    overrides = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UserError(f"--set {assignment} needs a value, as in --set knn.k=10.")
        overrides[name.strip()] = _parse_value(name.strip(), value)
    return overrides


def _parse_value(name: str, value: str) -> Any:
    """A value is YAML, unless its setting is text or it holds signs that YAML cannot read."""
    text = value.strip() or value  # a delimiter may be a space or a tab
    if text in _NULL_WORDS:
        return None
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    if not is_quoted and name in text_settings(Settings, *SOURCE_TYPES.values()):
        return text
    try:
        parsed = parse_yaml(text, f"--set {name}={value}")
    except UserError:
        if text.startswith(("[", "{")):
            raise
        return text
    return text if parsed is None else parsed  # YAML reads `#id` as a comment


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to end an error about an unknown name."""
    names, wanted = list(dict.fromkeys(known)), name.lower()
    in_a_section = [own for own in names if own.endswith(f".{wanted}")]
    alike = in_a_section or difflib.get_close_matches(wanted, names)
    if alike:
        return f" Did you mean {' or '.join(alike[:_MOST_SUGGESTED])}?"
    if len(names) > _MOST_LISTED:
        nearest = difflib.get_close_matches(wanted, names, _MOST_SUGGESTED, cutoff=0)
        return f" The nearest names are: {', '.join(nearest)}."
    return f" The choices are: {', '.join(names)}." if names else ""
