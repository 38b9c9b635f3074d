"""Writes docs/settings.md from the definitions of the settings."""

import json
from typing import Any

from aml_pipeline.settings.layers import flatten
from aml_pipeline.settings.operations import HomeSettings
from aml_pipeline.settings.parties import PARTY_TABLES
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.settings.presets import FORMAT_DEFAULTS, FORMAT_PRESETS, LEDGER_DEFAULTS, PRESETS
from aml_pipeline.settings.reference import describe_settings
from aml_pipeline.settings.registry import DETECTORS, SECTIONS, section_of
from aml_pipeline.settings.source_base import ValueSpelling
from aml_pipeline.settings.sources import SOURCE_TYPES, PaymentsSource, Source, Table

_SIDE_TABLES = (*PARTY_TABLES, "rules")
_LEDGERS = "Every ledger format"
_SIDE_TABLE_NOTE = """
`accounts`, `owners`, `customers` and `rules` each need a `path` or `sql`, as the payments do. \
They and `labels` may also set their own {}. Only `labels` takes label values.
"""
_INTRODUCTION = """\
# Settings

<!-- Generated: python -m aml_pipeline.settings.manual > docs/settings.md -->

Settings come from `--config FILE`, else `AML_CONFIG`, else `./aml.yaml`. Paths are relative to \
that file. State lives in `AML_STATE`, else in `.aml/` beside the file.

A setting has one dotted name in the file, in `--set knn.k=10` and under `set` in Dagster's \
Launchpad. Later layers win: the defaults below, the format's, the preset, the file's top level, \
the dataset's entry, then `--set`. A duration is written as `30s`, `15m`, `12h`, `7d` or `2w`.

`null` clears a setting, and one that must have a value returns to its default. In `--set`, a \
text setting takes its value as typed, and any other is YAML.
"""


def settings_page() -> str:
    every_format, ledgers = describe_settings(Source), describe_settings(PaymentsSource)
    # The tables beside the payments repeat the dataset's settings of spelling and place.
    place = describe_settings(Table).keys()
    inherited = {f"labels.{name}" for name in every_format}
    inherited |= {f"{table}.{name}" for table in _SIDE_TABLES for name in [*every_format, *place]}
    run = describe_settings(Settings)
    sections = {
        "A dataset's run": {k: v for k, v in run.items() if k.partition(".")[0] not in SECTIONS},
        **_detector_sections(run),
        "Top level only": describe_settings(HomeSettings),
        "Every format": every_format,
        _LEDGERS: _without(ledgers, every_format.keys() | inherited),
    }
    for name, source in SOURCE_TYPES.items():
        shared = ledgers if issubclass(source, PaymentsSource) else every_format
        sections[f"`format: {name}`"] = _without(describe_settings(source), {*shared, *inherited})
    tables = [_table(title, described) for title, described in sections.items() if described]
    return "\n".join([_INTRODUCTION, *tables, _layers()])


def _detector_sections(described: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Detectors with the same settings share a table, which calls each of them NAME."""
    sections = {}
    for options in dict.fromkeys(SECTIONS.values()):
        owners = [name for name in SECTIONS if SECTIONS[name] is options]
        users = ", ".join(f"`{name}`" for name in DETECTORS if section_of(name) in owners)
        prefix = f"{owners[0]}."
        sections[f"Detector {users}"] = {
            name.replace(prefix, "NAME.", 1) if owners[1:] else name: schema
            for name, schema in described.items()
            if name.startswith(prefix)
        }
    return sections


def _without(described: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: schema for name, schema in described.items() if name not in names}


def _table(title: str, described: dict[str, Any]) -> str:
    lines = [f"## {title}", "", "| Setting | Default | Meaning |", "|---|---|---|"]
    for name, schema in described.items():
        default = f"`{json.dumps(schema['default'])}`" if "default" in schema else "required"
        kinds = [kind for kind in schema.get("anyOf", [schema]) if kind.get("type") != "null"]
        choices = (
            "".join(f" `{word}`" for word in kinds[0].get("enum", [])) if len(kinds) == 1 else ""
        )
        meaning = schema["description"] + (f" One of:{choices}." if choices else "")
        lines.append(f"| `{name}` | {default.replace('`null`', '')} | {meaning} |")
    spelling = ", ".join(f"`{name}`" for name in ValueSpelling.model_fields)
    note = _SIDE_TABLE_NOTE.format(spelling) if title == _LEDGERS else ""
    return "\n".join(lines) + "\n" + note


def _layers() -> str:
    layers = {"Ledger formats": LEDGER_DEFAULTS}
    layers |= {f"`format: {name}`": values for name, values in FORMAT_DEFAULTS.items()}
    layers |= {f"`--preset {name}`": values for name, values in PRESETS.items() if values}
    layers |= {f"`--preset {p}` on `{f}`": values for (p, f), values in FORMAT_PRESETS.items()}
    lines = ["## Formats and presets", "", "| Layer | Sets |", "|---|---|"]
    for title, values in layers.items():
        changes = (f"`{name}: {json.dumps(value)}`" for name, value in flatten(values).items())
        lines.append(f"| {title} | {', '.join(changes)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(settings_page())
