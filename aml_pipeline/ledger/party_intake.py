"""Stores the tables of parties with a ledger's next version, and parses only what has changed.

A table mirrors its files. Where a new version has faults, those whom they concern keep their
earlier rows, so that one bad row neither stops the night nor hides a new customer.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.contents import PartyTable
from aml_pipeline.ledger.standards import Standards
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.parties import CustomersFile, PartyFile
from aml_pipeline.settings.source_base import ValueSpelling
from aml_pipeline.settings.sources import PaymentsSource, Table, column_key
from aml_pipeline.sources import attributes
from aml_pipeline.sources.aliases import is_own
from aml_pipeline.sources.archives import tables_in
from aml_pipeline.sources.conventions import Conventions
from aml_pipeline.sources.data_file import DataFile, explaining_damage
from aml_pipeline.sources.file_versions import source_file_digest, stamp_with_context
from aml_pipeline.sources.files import find_paths, listed_files
from aml_pipeline.sources.folders import pattern_root
from aml_pipeline.sources.party_files import SUBJECTS, PartyReader, party_schema
from aml_pipeline.sources.party_rows import SortedRows, sort_rows
from aml_pipeline.sources.places import Place, open_side_place
from aml_pipeline.sources.raw_table import column_names
from aml_pipeline.sources.values.times import TimeReader
from aml_pipeline.validation.party_links import FAULTS, own_faults


def has_changed_parties(ledger: LedgerVersion, source: PaymentsSource) -> bool:
    """Whether local files may differ from the stored tables. None of them is read for this."""
    stored = {role: table.stamps for role, table in ledger.contents.parties.items()}
    try:
        places = {table.role: Place(table.path) for table in source.party_files()}
        return stored != {role: _stamps(one, _paths(one, source)) for role, one in places.items()}
    except UserError:
        return True


@dataclass(frozen=True)
class PartyIntake:
    before: LedgerVersion
    source: PaymentsSource
    standards: Standards
    has_news: bool  # whether payments may come, which may be those of someone who was forgotten

    def tables(self) -> dict[str, PartyTable]:
        return {settings.role: self._table(settings) for settings in self.source.party_files()}

    def _table(self, settings: PartyFile) -> PartyTable:
        earlier = self.before.contents.parties.get(settings.role)
        try:
            with open_side_place(settings, self.source) as place:
                return self._from_place(settings, place, earlier)
        except UserError as error:
            # Without a version under these settings, the trouble is more likely in the settings.
            if not earlier or earlier.settings != self._digest(settings):
                raise
            reason = f"`{settings.role}` is as it last was, since it cannot be read: {error}"
            fault = pl.DataFrame([("readable_parties", None, None, reason)], FAULTS, orient="row")
            faults = self.before.folder.write_side_table(fault)
            return earlier.model_copy(update={"faults": faults, "stamps": {}, "digests": {}})

    def _from_place(
        self, settings: PartyFile, place: Place, earlier: PartyTable | None
    ) -> PartyTable:
        paths = _paths(place, self.source)
        stamps = {} if settings.sql else _stamps(place, paths)
        reusable = earlier if earlier and self._is_reusable(earlier, settings) else None
        if reusable and stamps and stamps == reusable.stamps:
            return reusable
        with ExitStack() as stack:
            digests = {}
            for name, path in paths.items():
                stack.enter_context(place.fetched(path))
                with explaining_damage(path):
                    digests[name] = source_file_digest(path)
            if reusable and digests == reusable.digests:
                return reusable.model_copy(update={"stamps": stamps})
            files = [file for name, path in paths.items() for file in tables_in(path, name)]
            table = self._parse(settings, files, earlier)
            if not settings.remote and stamps != _stamps(place, paths):
                raise UserError(f"{settings.path} changed while it was read. Start the run again.")
        return table.model_copy(update={"stamps": stamps, "digests": digests})

    def _is_reusable(self, earlier: PartyTable, settings: PartyFile) -> bool:
        return (
            earlier.settings == self._digest(settings)
            and earlier.for_models == self._for_models(settings)
            and not (earlier.lacks_someone and self.has_news)
        )

    def _digest(self, settings: PartyFile) -> str:
        """Of the settings that shape the stored rows. Where the files lie is not one of them."""
        own = settings.model_dump(exclude={*Table.model_fields, "turnover", "peers"})
        spelling = settings.spelling(self.source).model_dump(
            include=set(ValueSpelling.model_fields)
        )
        return value_digest([own, spelling, self.source.calendar_zone, self.standards.retention])

    def _for_models(self, settings: PartyFile) -> list[str]:
        if not isinstance(settings, CustomersFile):
            return []
        return sorted(set(self.standards.customer_attributes) - set(settings.attributes))

    def _parse(
        self, settings: PartyFile, files: Sequence[DataFile], earlier: PartyTable | None
    ) -> PartyTable:
        table = PartyTable(settings=self._digest(settings), for_models=self._for_models(settings))
        if isinstance(settings, CustomersFile):
            table.attributes, table.text_attributes = settings.attributes, settings.text_attributes
            present = self._present(table.for_models, settings, files)
            table.stored_attributes = [*settings.attributes, *present]
            settings = settings.model_copy(update={"attributes": table.stored_attributes})
        times = TimeReader(self.source.time_unit, self.before.contents.conventions.dated)
        read = PartyReader(self.source, times).read(settings, files)
        if read.rows.is_empty() and read.rejected.is_empty():
            raise UserError(f"{files[0]} has no rows. Export `{settings.role}` again.")
        conventions = Conventions(is_numeric=self._settled_kinds(earlier))
        attributes.settle(conventions, attributes.tally(read.rows, table.stored_attributes))
        table.is_numeric, table.dated = conventions.is_numeric, times.dated
        numeric = table.numeric(table.stored_attributes, table.text_attributes)
        found = sort_rows(settings.role, read, numeric)
        schema = party_schema(settings.role, table.stored_attributes)
        rows = self._with_earlier_rows(settings.role, found).select(schema.names())
        table.rows = self.before.folder.write_side_table(rows)
        table.faults = self.before.folder.write_side_table(own_faults(found.rejected))
        return table

    def _settled_kinds(self, earlier: PartyTable | None) -> dict[str, bool]:
        """Until a model depends on it, an attribute that stray words made text can be mended."""
        kinds, in_use = earlier.is_numeric if earlier else {}, self.standards.customer_attributes
        return {name: is_number for name, is_number in kinds.items() if is_number or name in in_use}

    def _present(
        self, names: list[str], settings: PartyFile, files: Sequence[DataFile]
    ) -> list[str]:
        """A model that needs a column which is gone says so itself, when it is asked to score."""
        for file in files if names else ():
            keys = set(map(column_key, column_names(file, settings.spelling(self.source))))
            names = [name for name in names if column_key(name) in keys]
        return names

    def _with_earlier_rows(self, role: str, found: SortedRows) -> pl.DataFrame:
        if found.rejected.is_empty() or role not in self.before.contents.parties:
            return found.sound
        subject = SUBJECTS[role]
        kept = self.before.party_rows(role).join(found.sound, on=subject, how="anti")
        if found.doubtful is not None:
            kept = kept.filter(pl.col(subject).is_in(found.doubtful.implode()))
        return pl.concat([found.sound, kept], how="diagonal").sort(subject, maintain_order=True)


def departed_note(before: LedgerVersion, draft: LedgerVersion) -> str | None:
    """An export of only the open accounts would turn closed ones into outsiders unnoticed."""
    versions = before, draft
    tables = [{role: one.rows for role, one in v.contents.parties.items()} for v in versions]
    if tables[0] == tables[1]:
        return None
    old, new = (version.own_accounts() for version in versions)
    if old is None or new is None:
        return None
    gone = old["id"].filter(~is_own(old["id"], new)).unique().sort()
    if gone.is_empty():
        return None
    return (
        f"Accounts that are no longer listed as the bank's: {len(gone):,}, such as {gone[0]!r}. "
        "They now count as outside parties, also in the past. Keep closed accounts listed."
    )


def _paths(place: Place, source: PaymentsSource) -> dict[str, Path]:
    root = pattern_root(place.pattern)
    found = find_paths(place.pattern, but=listed_files([source.labels] if source.labels else []))
    return {path.relative_to(root).as_posix(): path for path in found}


def _stamps(place: Place, paths: dict[str, Path]) -> dict[str, str]:
    return {name: stamp_with_context(place.stamp(path), path) for name, path in paths.items()}
