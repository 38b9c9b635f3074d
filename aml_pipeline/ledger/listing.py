"""Compares a source's files with the ledger's batches, and opens those that are new."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.contents import Batch, Contents
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.archives import tables_in
from aml_pipeline.sources.data_file import DataFile, explaining_damage
from aml_pipeline.sources.exports import find_export
from aml_pipeline.sources.file_versions import source_file_digest, stamp_with_context
from aml_pipeline.sources.files import find_paths
from aml_pipeline.sources.folders import pattern_root
from aml_pipeline.sources.formats import ledger_format
from aml_pipeline.sources.ledger import other_files
from aml_pipeline.sources.places import Place

ENDED = "\0"  # follows the name of an export that a later version has taken over


@dataclass
class SourceFiles:
    """It keeps `contents.batches` up to date with what it finds."""

    place: Place
    source: PaymentsSource
    contents: Contents
    new: list[Batch] = field(default_factory=list)
    ended: list[Batch] = field(default_factory=list)  # that were current until now

    def __post_init__(self) -> None:
        others = other_files(ledger_format(self.source), self.source)
        found = find_paths(self.place.pattern, but=others, required=False)
        self._root = pattern_root(self.place.pattern)
        self.paths = {path.relative_to(self._root).as_posix(): path for path in found}
        self._stamps = {name: self._stamp(path) for name, path in self.paths.items()}
        # The batches of each file's latest version, also where the file is gone.
        self._latest: dict[str, list[Batch]] = {}
        for batch in self.contents.batches:
            if not batch.is_overwritten:
                self._latest.setdefault(batch.path, []).append(batch)
        # A file may have been renamed away, also where another has taken its name since.
        self._movable = {
            own[0].digest: name
            for name, own in self._latest.items()
            if self._stamps.get(name) != own[0].stamp
            and own[0].kind == "file"
            and not own[0].held_by
        }

    @property
    def sound(self) -> list[Batch]:
        """The new batches that are not held as a whole."""
        return [batch for batch in self.new if not batch.held_by]

    def changed(self) -> set[str]:
        """The files that are new, or may have changed. None of them is read for this."""
        known = {name: own[0].stamp for name, own in self._latest.items() if own[0].is_current}
        return {name for name, stamp in self._stamps.items() if known.get(name) != stamp}

    def gone(self) -> list[Batch]:
        current = (batch for batch in self.contents.batches if batch.is_current)
        return [batch for batch in current if batch.path not in self.paths]

    def open_new(self, again: set[str]) -> Iterator[tuple[int, DataFile]]:
        """Each new batch's number and table. The files in `again` count as new in any case."""
        for batch in self.gone():
            batch.is_current = False
            self.ended.append(batch)
        changed = self.changed()
        # New names come first, so that a renamed file is known before its old name is read.
        for name, path in sorted(self.paths.items(), key=lambda found: found[0] in self._latest):
            if name in changed or name in again:
                with self.place.fetched(path):
                    yield from self._open(name, path, name in again)
                    if self._stamp(path) != self._stamps[name] and not self.source.remote:
                        raise UserError(f"{path} changed while it was read. Start the run again.")
        self._put_in_order()

    def tables_of(self, batches: list[Batch]) -> Iterator[tuple[Batch, DataFile]]:
        """Opens new batches once more."""
        for batch in batches:
            path = self.paths[batch.path]
            with self.place.fetched(path):
                tables = {table.name: table for table in tables_in(path, batch.path)}
                yield batch, tables[batch.name]

    def _open(self, name: str, path: Path, is_forced: bool) -> Iterator[tuple[int, DataFile]]:
        earlier, digest = self._latest.get(name, []), ""
        try:
            with explaining_damage(path):
                digest = source_file_digest(path)
            earlier = earlier or self._renamed(name, digest)
            if earlier and not is_forced and all(self._is_as_read(old, digest) for old in earlier):
                for batch in earlier:
                    batch.stamp, batch.is_current = self._stamps[name], True
                    batch.export = batch.export.partition(ENDED)[0]
                return
            tables, trouble = tables_in(path, name), None
        except UserError as error:
            tables, trouble = [DataFile(path, name)], error
        for batch in earlier:
            self.ended += [batch] if batch.is_current else []
            batch.is_current, batch.is_overwritten = False, True
            if self.place.holds_increment:  # a query's first result is added to as well
                batch.kind = "increment"
        for table in tables:
            batch = self._describe(name, table, digest)
            if trouble:
                batch.held_by, batch.held_because = "readable_files", self.place.shown(str(trouble))
            else:
                yield batch.number, table

    def _is_as_read(self, batch: Batch, digest: str) -> bool:
        """A file that comes back has missed what happened to the others while it was away."""
        is_up_to_date = batch.spelling == value_digest(self.contents.spelling)
        may_return = is_up_to_date and not batch.is_forgotten
        return batch.digest == digest and not batch.held_by and (batch.is_current or may_return)

    def _renamed(self, name: str, digest: str) -> list[Batch]:
        """The batches of a file that had these bytes under another name. They take the new name."""
        old_name = self._movable.pop(digest, None)
        if old_name is None:
            return []
        self._latest[name] = self._latest.pop(old_name)
        for batch in self._latest[name]:
            batch.path = batch.origin = name
        return self._latest[name]

    def _describe(self, name: str, table: DataFile, digest: str) -> Batch:
        number, export = self.contents.next_batch, find_export(table)
        batch = Batch(
            number=number,
            path=name,
            name=table.name,
            kind="increment" if self.place.holds_increment else "file",
            origin=name,
            export=os.path.relpath(export, self._root) if export else str(number),
            stamp=self._stamps[name],
            digest=digest,
            spelling=value_digest(self.contents.spelling),
            modified=table.path.stat().st_mtime,
        )
        if table.delta:
            batch.kind, batch.origin = "delta", batch.export
        elif export and not table.entry:
            batch.kind, batch.origin = "part", f"{Path(name).parent.as_posix()}/"
        self.contents.next_batch += 1
        self.new.append(batch)
        return batch

    def _put_in_order(self) -> None:
        """Files count in the order of their names. One that is gone keeps its place.

        A new version follows the file's last one. A new file goes before the first of the present
        files that follow it by name, and so it overrules the files that were gone before it came.
        """
        places = {batch.number: float(place) for place, batch in enumerate(self.contents.batches)}
        new_by_path: dict[str, list[Batch]] = {}
        for batch in self.new:
            new_by_path.setdefault(batch.path, []).append(batch)
        following = float(len(places))
        for name in reversed(self.paths):
            earlier = [places[batch.number] for batch in self._latest.get(name, [])]
            own = max(earlier) + 0.25 if earlier else following - 0.5
            places |= {batch.number: own for batch in new_by_path.get(name, [])}
            following = min([following, *earlier])
        batches = [*self.contents.batches, *self.new]
        self.contents.batches = sorted(batches, key=lambda batch: places[batch.number])

    def _stamp(self, path: Path) -> str:
        return stamp_with_context(self.place.stamp(path), path)
