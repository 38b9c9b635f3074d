"""A cheap look at a remote table, which tells when it has changed and fetches none of its rows."""

import tempfile
from pathlib import Path

from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.remotes import Bucket, Sql
from aml_pipeline.settings.sources import Table
from aml_pipeline.sources.files import list_files

State = tuple[str, int, float]  # a name, a size, and the time of the last change

_LONGEST_COUNT = "45s"  # a sensor's tick has a minute


def query_state(sql: Sql) -> State:
    """The highest watermark and the count of rows. A query has no time of change."""
    from aml_pipeline.sources.queries import count_rows

    timeout = min(sql.timeout, _LONGEST_COUNT, key=microseconds)
    count, highest = count_rows(sql.model_copy(update={"timeout": timeout}))
    return f"the query up to {highest}", count, 0.0


def object_states(bucket: Bucket, others: list[Table]) -> list[State]:
    """The objects that may hold rows, and the logs of Delta tables."""
    from aml_pipeline.sources.bucket_tree import BucketTree

    with tempfile.TemporaryDirectory() as root:
        tree = BucketTree(bucket, Path(root).resolve(), others)
        found = [
            tree.objects[path] for path in sorted({*list_files(tree.pattern).files, *tree.logs})
        ]
    return [(f"{Bucket(bucket.name, one.key)} {one.etag}", one.size, one.changed) for one in found]
