"""Remembers the digests of label files and graphs, so that an unchanged one is not hashed again."""

import json
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from aml_pipeline.engine.whole_files import drafting
from aml_pipeline.settings.home import Home
from aml_pipeline.sources.file_versions import source_file_digest, stamp_with_context
from aml_pipeline.sources.places import Place


@dataclass(frozen=True)
class KnownDigests:
    home: Home
    dataset: str

    def knows(self, paths: list[Path]) -> bool:
        return set(map(_key, paths)) <= self._read().keys()

    def of(self, paths: list[Path]) -> dict[str, str]:
        """The digest of each file, by its path."""
        keys, known = {path: _key(path) for path in paths}, self._read()
        found = {key: known.get(key) or source_file_digest(path) for path, key in keys.items()}
        if not found.keys() <= known.keys():
            with FileLock(self._note.with_suffix(".digests-lock")), drafting(self._note) as draft:
                draft.write_text(json.dumps(found))
        return {str(path): found[key] for path, key in keys.items()}

    @property
    def _note(self) -> Path:
        return self.home.state_folder("runs") / f"{self.dataset}.digests"

    def _read(self) -> dict[str, str]:
        return json.loads(self._note.read_text()) if self._note.exists() else {}


def _key(path: Path) -> str:
    return f"{path} {stamp_with_context(Place(path).stamp(path), path)}"
