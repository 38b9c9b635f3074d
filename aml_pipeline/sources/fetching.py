"""Keeps local mirrors of the remote tables that no ledger stores, which are read whole."""

import filecmp
import json
import shutil
from functools import partial
from pathlib import Path

from aml_pipeline.settings.parties import PartyFile
from aml_pipeline.settings.remotes import QUERY_FILE, Bucket, Sql
from aml_pipeline.settings.source_base import SideFile
from aml_pipeline.settings.sources import PaymentsSource, Source, Table
from aml_pipeline.sources.copies import renew_mirror
from aml_pipeline.sources.files import find_paths
from aml_pipeline.sources.places import naming_the_source

_LISTING = "_listing.json"  # no bucket has this name


def fetch_tables(source: Source, labels: bool) -> None:
    """Each mirror is replaced whole or not at all, and is not touched if nothing has changed."""
    for table in source.tables(labels):
        if isinstance(table, PaymentsSource | PartyFile):
            continue
        if isinstance(table.remote, Sql):
            spelling = table.spelling(source) if isinstance(table, SideFile) else source
            renew_mirror(table.copies, partial(_copy_query, table.remote, spelling.decimal_mark))
        elif table.remote:
            apart = source.apart_from(table)
            renew_mirror(table.copies, partial(_copy_objects, table.remote, apart))


def _copy_query(sql: Sql, decimal_mark: str | None, draft: Path, current: Path) -> bool:
    from aml_pipeline.sources.queries import fetch_whole

    new, old = draft / QUERY_FILE, current / QUERY_FILE
    fetch_whole(sql, new, decimal_mark)
    return not (old.is_file() and filecmp.cmp(new, old, shallow=False))


def _copy_objects(bucket: Bucket, others: list[Table], draft: Path, current: Path) -> bool:
    """Objects that the table does not read stay empty files."""
    from aml_pipeline.sources.bucket_tree import BucketTree, side_by_side

    tree = BucketTree(bucket, draft, others)
    stamps = {one.key: one.stamp for one in tree.objects.values()}
    listing = {"url": str(bucket), "stamps": stamps}
    earlier = _stored_listing(current)
    if listing == earlier:
        return False

    def fetch(path: Path) -> None:
        listed, kept = tree.objects[path], current / path.relative_to(draft)
        is_same = earlier["stamps"].get(listed.key) == listed.stamp
        if is_same and kept.is_file() and kept.stat().st_size == listed.size:
            shutil.copy2(kept, path)
        else:
            tree.download(path)

    side_by_side(fetch, tree.logs)
    with naming_the_source(tree.shown):
        # Only a folder that is written as one may be empty. Any other path is a mistake.
        side_by_side(fetch, find_paths(tree.pattern, required=not tree.pattern.is_dir()))
    (draft / _LISTING).write_text(json.dumps(listing))
    return True


def _stored_listing(copy: Path) -> dict:
    try:
        return dict(json.loads((copy / _LISTING).read_text()))
    except (FileNotFoundError, ValueError):
        return {"stamps": {}}
