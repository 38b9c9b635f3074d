"""A home: one settings file, its datasets, and the state beside it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from aml_pipeline.errors import UserError
from aml_pipeline.settings.layers import STATE_FOLDER, find_blanks, merge, resolve, validated
from aml_pipeline.settings.operations import HomeSettings
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.settings.reading import parse_yaml, suggest

SETTINGS_FILE = "aml.yaml"


def check_dataset_name(name: str) -> None:
    # The name becomes a folder, an asset group and part of a job's name.
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
        raise UserError(
            f"{name!r} cannot name a dataset. Use up to 64 letters, digits and underscores, "
            "starting with a letter."
        )


@dataclass(frozen=True)
class Home:
    settings_file: Path
    state: Path
    hides_unfinished: bool = False

    @classmethod
    def locate(cls, config: Path | None = None) -> "Home":
        file = Path(config or os.environ.get("AML_CONFIG") or SETTINGS_FILE).resolve()
        if not file.is_file():
            raise UserError(
                f"There is no settings file at {file}. Run `aml init`, or name one with "
                "--config or AML_CONFIG."
            )
        return cls(file, Path(os.environ.get("AML_STATE") or file.parent / STATE_FOLDER).resolve())

    def reread(self) -> "Home":
        """The file may have changed since a long-lived process loaded it."""
        return replace(self)

    def without_unfinished(self) -> "Home":
        """This home without the datasets that have a blank, which must not stop the others."""
        return replace(self, hides_unfinished=True)

    def state_folder(self, name: str) -> Path:
        """A folder within the state, which only its owner may read."""
        try:
            self.state.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.state / name).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"Cannot write state to {self.state}: {error.strerror}. Set AML_STATE to a "
                "folder that you can write."
            ) from error
        return self.state / name

    @cached_property
    def _document(self) -> dict[str, Any]:
        try:
            content = self.settings_file.read_bytes()
        except OSError as error:
            raise UserError(
                f"Cannot read {self.settings_file}: {error.strerror}. Let this user read it."
            ) from error
        document = parse_yaml(content, str(self.settings_file)) or {}
        if not isinstance(document, dict) or not isinstance(document.get("datasets") or {}, dict):
            raise UserError(f"{self.settings_file} must hold `datasets:`, with an entry for each.")
        return document

    @cached_property
    def _entries(self) -> dict[str, Any]:
        entries = self._document.get("datasets") or {}
        for name in entries:
            check_dataset_name(name)
        return entries

    @cached_property
    def datasets(self) -> dict[str, Any]:
        hidden = self.unfinished if self.hides_unfinished else {}
        return {name: entry for name, entry in self._entries.items() if name not in hidden}

    @cached_property
    def unfinished(self) -> dict[str, str]:
        """The datasets that have a blank, each with a message that says how to fill it in."""
        messages = {}
        for name, entry in self._entries.items():
            if isinstance(entry, dict) and (blanks := find_blanks(entry)):
                lines = [f"  {key} is blank. Write {wanted}." for key, wanted in blanks.items()]
                heading = f"{self.settings_file}, dataset {name}: fill in this file before a run."
                messages[name] = "\n".join([heading, *lines])
        return messages

    @cached_property
    def services(self) -> HomeSettings:
        own = {key: value for key, value in self._top.items() if key in HomeSettings.model_fields}
        return validated(HomeSettings, own, self.settings_file, "top level")

    @property
    def _top(self) -> dict[str, Any]:
        return merge([{key: value for key, value in self._document.items() if key != "datasets"}])

    @property
    def shared(self) -> dict[str, Any]:
        """The settings at the top level that apply to every dataset."""
        return {
            key: value for key, value in self._top.items() if key not in HomeSettings.model_fields
        }

    def settings(
        self, dataset: str, preset: str = "default", overrides: Mapping[str, Any] | None = None
    ) -> Settings:
        # An override fills no blank, because sensors and schedules read the file alone.
        if dataset in self.unfinished:
            raise UserError(self.unfinished[dataset])
        if dataset not in self.datasets:
            raise UserError(
                f"{self.settings_file} has no dataset {dataset!r}.{suggest(dataset, self.datasets)}"
            )
        entry = self.datasets[dataset]
        if not isinstance(entry, dict):
            raise UserError(f"{self.settings_file}: dataset {dataset} needs `format:` and more.")
        layers = [self.shared, entry, overrides or {}]
        return resolve(layers, preset, self.settings_file, dataset, self.state)
