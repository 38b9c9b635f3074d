"""Lists the settings from their definitions, for messages and for the manual."""

from functools import cache
from typing import Any

from pydantic import BaseModel


def describe_settings(model: type[BaseModel]) -> dict[str, dict[str, Any]]:
    """Each dotted name with its JSON schema, which holds its description and default."""
    schema = model.model_json_schema()
    described = _leaves(schema, schema.get("$defs", {}), "")
    return {name: leaf for name, leaf in described.items() if not name.startswith("source.")}


@cache
def text_settings(*models: type[BaseModel]) -> frozenset[str]:
    """The dotted names of the settings that hold nothing but text."""
    return frozenset(
        name
        for model in models
        for name, leaf in describe_settings(model).items()
        if all(choice.get("type") in ("string", "null") for choice in leaf.get("anyOf", [leaf]))
    )


def _leaves(section: dict[str, Any], definitions: dict[str, Any], prefix: str) -> dict[str, Any]:
    leaves: dict[str, Any] = {}
    for name, field in section["properties"].items():
        references = [choice["$ref"] for choice in field.get("anyOf", [field]) if "$ref" in choice]
        if references:
            nested = definitions[references[0].rpartition("/")[2]]
            leaves |= _leaves(nested, definitions, f"{prefix}{name}.")
        else:
            leaves[prefix + name] = field
    return leaves
