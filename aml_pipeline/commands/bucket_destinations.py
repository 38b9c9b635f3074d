"""Writes a user's file to S3-compatible storage, with the same care as on disk."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from aml_pipeline.commands.destinations import Destination, Pattern
from aml_pipeline.engine.fingerprints import file_digest
from aml_pipeline.errors import UserError
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.passwords import without_passwords
from aml_pipeline.settings.remotes import Bucket, is_s3_url
from aml_pipeline.sources.copies import scratch_folder

if TYPE_CHECKING:
    from aml_pipeline.sources.bucket_client import BucketClient, StoredObject


def destination_at(
    home: Home, out: Path | str, also_read: Sequence[Pattern] = (), labels_of: str | None = None
) -> Destination:
    """The file or the object that `--out` names."""
    if isinstance(out, Path) or not re.match(r"\w+://", out):
        return Destination(home, Path(out), also_read, labels_of)
    problem = "a URL must start with s3:// and end in a file's name"
    try:
        if is_s3_url(out) and (bucket := Bucket.at(out)).key and not out.endswith("/"):
            return BucketDestination(home, Path(bucket.key), also_read, labels_of, bucket=bucket)
    except ValueError as error:
        problem = str(error)
    raise UserError(f"Cannot write {without_passwords(out)}: {problem}.")


@dataclass(frozen=True, kw_only=True)
class BucketDestination(Destination):
    """An object, whose key is `path`. It appears whole, since one request writes it."""

    bucket: Bucket
    # What each look found there. The upload may replace only what the last one saw.
    _seen: "list[StoredObject | None]" = field(default_factory=list)

    def __str__(self) -> str:
        return str(self.bucket)

    def check_place(self) -> None:
        self._check_is_no_input()

    @contextmanager
    def _drafting(self) -> Iterator[Path]:
        with self._scratch() as folder:
            draft = folder / f"draft{self.path.suffix}"
            draft.touch()
            yield draft
            self._client.upload(draft, self.bucket.key, replaced=self._seen[-1])

    def _present_digest(self) -> str | None:
        present = self._client.find(self.bucket.key)
        self._seen.append(present)
        if not present or not present.size:
            return None
        with self._scratch() as folder:
            self._client.download(present, folder / "present")
            return file_digest(folder / "present")

    def is_found_by(self, pattern: Pattern) -> bool:
        from aml_pipeline.sources.bucket_tree import would_read

        try:
            return isinstance(pattern, Bucket) and would_read(pattern, self.bucket)
        except UserError:
            return False  # a faulty glob finds nothing

    @property
    def _lasting_name(self) -> str:
        return str(self.bucket)

    @cached_property
    def _client(self) -> "BucketClient":
        from aml_pipeline.sources.bucket_client import BucketClient

        return BucketClient(self.bucket)

    def _scratch(self) -> AbstractContextManager[Path]:
        return scratch_folder(self.home.state_folder("uploads"))


def check_format(out: Path | str, *suffixes: str) -> None:
    if Path(out).suffix.lower() not in suffixes:
        raise UserError(
            f"Cannot tell the format of {out}. End its name in {' or '.join(suffixes)}."
        )
