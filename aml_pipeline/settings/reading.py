"""YAML as settings need it, and help with misspelt names."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

import yaml

from aml_pipeline.errors import UserError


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
        overrides[name.strip()] = parse_yaml(value, f"--set {assignment}")
    return overrides


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to end an error about an unknown name."""
    names = list(known)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    if nearest:
        return f" Did you mean {nearest[0]}?"
    return f" The choices are: {', '.join(names)}." if names else ""
