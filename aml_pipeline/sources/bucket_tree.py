"""A bucket's objects as a tree of empty files, so that they are found as local files are."""

import errno
import shutil
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from aml_pipeline.errors import UserError
from aml_pipeline.settings.remotes import S3, Bucket, is_plain_key
from aml_pipeline.settings.sources import Table
from aml_pipeline.sources.bucket_client import BucketClient, StoredObject
from aml_pipeline.sources.bucket_listing import list_objects
from aml_pipeline.sources.delta_log import find_table
from aml_pipeline.sources.file_names import DELTA_LOG
from aml_pipeline.sources.files import list_files, would_find

_PARALLEL_DOWNLOADS = 8


class BucketTree:
    """Lists the objects and lays them out under `root`. Nothing is downloaded until it is asked.

    The objects of the `others` are left out, since they may share a folder with the table.
    """

    def __init__(self, bucket: Bucket, root: Path, others: Iterable[Table] = ()) -> None:
        self.client, self.root = BucketClient(bucket), root
        self.pattern = root / bucket.local_name
        self.objects = lay_out(bucket, list_objects(self.client), root)
        for other in others:
            if isinstance(other.remote, Bucket) and not self.pattern.is_file():
                self._leave_out(list_files(root / other.remote.local_name).files)

    @property
    def logs(self) -> list[Path]:
        """The logs and deletion vectors of Delta tables, which say what files count."""
        return [path for path, one in self.objects.items() if _is_log(PurePosixPath(one.key))]

    def download(self, path: Path) -> None:
        self.client.download(self.objects[path], path)

    def shown(self, text: str) -> str:
        return text.replace(f"{self.root}/", S3)

    def _leave_out(self, paths: set[Path]) -> None:
        """Another Delta table goes whole, or its log would say that files are missing."""
        for table in {table for table, _ in filter(None, map(find_table, paths))}:
            if not self.pattern.is_relative_to(table):
                shutil.rmtree(table)
        for path in paths:
            path.unlink(missing_ok=True)
        self.objects = {path: one for path, one in self.objects.items() if path.exists()}


def side_by_side(fetch: Callable[[Path], None], paths: Iterable[Path]) -> None:
    """Small objects cost their round trips, so several are fetched at once."""
    with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
        list(pool.map(fetch, paths))


def would_read(pattern: Bucket, target: Bucket) -> bool:
    """Whether a table at `pattern` takes in the object `target`, once that is written."""
    with tempfile.TemporaryDirectory() as root:
        path = Path(root, target.local_name)
        path.parent.mkdir(parents=True)
        return would_find(Path(root, pattern.local_name), path)


def _is_log(key: PurePosixPath) -> bool:
    return DELTA_LOG in key.parts or key.match("deletion_vector_*.bin")


def lay_out(bucket: Bucket, objects: list[StoredObject], root: Path) -> dict[Path, StoredObject]:
    folders = {str(folder) for one in objects for folder in PurePosixPath(one.key).parents}
    laid_out = {}
    # A bucket has no empty folders, so the slash says that this is one.
    if bucket.key.endswith("/") and bucket.key == bucket.prefix:
        (root / bucket.local_name).mkdir(parents=True)
    for one in objects:
        # Consoles and Hadoop mark a folder with an empty object.
        is_folder = not one.size and (one.key.endswith("/") or one.key in folders)
        path = root / bucket.name / one.key
        if not is_plain_key(one.key.removesuffix("/") if is_folder else one.key):
            raise _no_file_name(bucket, one, "has `//`, `.` or `..` for a folder")
        if not is_folder and one.key in folders:
            raise _no_file_name(bucket, one, "is also that of a folder")
        try:
            (path if is_folder else path.parent).mkdir(parents=True, exist_ok=True)
            if not is_folder:
                path.touch(exist_ok=False)
                laid_out[path] = one
        except OSError as error:
            if error.errno not in (errno.ENAMETOOLONG, errno.EEXIST, errno.ENOTDIR):
                raise
            raise _no_file_name(bucket, one, f"cannot name a file ({error.strerror})") from None
    return laid_out


def _no_file_name(bucket: Bucket, one: StoredObject, reason: str) -> UserError:
    return UserError(
        f"The name of {Bucket(bucket.name, one.key)} {reason}. Rename the object, or move it out."
    )
