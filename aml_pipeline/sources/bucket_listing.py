"""The objects that may bear on what an s3:// path holds."""

import re
from contextlib import suppress

from aml_pipeline.sources.bucket_client import AccessDeniedError, BucketClient, StoredObject
from aml_pipeline.sources.file_names import DELTA_LOG, SUCCESS_MARKER


def list_objects(client: BucketClient) -> list[StoredObject]:
    """Those under the path, and from the folders above it the markers and any Delta table."""
    key, prefix = client.bucket.key, client.bucket.prefix
    markers = []
    for folder in _folders_above(prefix):
        # Keys may be limited to the path itself. Such a folder is passed over on disk too.
        with suppress(AccessDeniedError):
            objects, folders = client.entries(f"{folder}_")
            markers += [one for one in objects if one.key == folder + SUCCESS_MARKER]
            if f"{folder}{DELTA_LOG}/" in folders:
                prefix = key = folder
                break
    found = client.objects(prefix)
    if prefix == key:
        # The prefix `day1` also finds `day10`.
        inside = key.removesuffix("/") + "/" if key else ""
        found = [one for one in found if one.key == key or one.key.startswith(inside)]
    return list({one.key: one for one in markers + found}.values())


def _folders_above(prefix: str) -> list[str]:
    """Each with its last slash, from the nearest to the top of the bucket."""
    ends = [slash.end() for slash in re.finditer("/", prefix)]
    return [prefix[:end] for end in reversed([0, *ends])]
