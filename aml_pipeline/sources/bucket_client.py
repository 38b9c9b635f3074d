"""Lists, reads and writes objects in S3-compatible storage, and explains what fails."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import boto3
import urllib3
from botocore import exceptions
from botocore.config import Config

from aml_pipeline.errors import OutageError, UserError
from aml_pipeline.settings.passwords import without_passwords
from aml_pipeline.settings.remotes import Bucket

Value = TypeVar("Value")

_CONFIG = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard"})
_BROKEN_CONNECTION = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.FlexibleChecksumError,
    urllib3.exceptions.HTTPError,
)
_CHANGED = ("NoSuchKey", "PreconditionFailed", "ConditionalRequestConflict")
_BUSY = ("RequestTimeout", "SlowDown", "TooManyRequests")


class AccessDeniedError(UserError):
    """The keys do not allow this request."""


@dataclass(frozen=True)
class StoredObject:
    key: str
    size: int
    etag: str
    changed: float

    @property
    def stamp(self) -> str:
        """The time counts only where the server gives no ETag, so an equal upload is no change."""
        return f"{self.size} {self.etag or self.changed}"


class BucketClient:
    """Its keys, region and endpoint come from the AWS_* variables, or where else boto3 looks."""

    def __init__(self, bucket: Bucket) -> None:
        self.bucket = bucket
        self._s3 = self._ask(bucket.key, lambda: boto3.Session().client("s3", config=_CONFIG))

    def objects(self, prefix: str) -> list[StoredObject]:
        """Every object whose key starts with `prefix`."""
        return [one for page in self._pages(prefix) for one in _objects_in(page)]

    def entries(self, prefix: str) -> tuple[list[StoredObject], list[str]]:
        """The objects and the folders that start with `prefix`, without what those hold."""
        pages = self._pages(prefix, Delimiter="/")
        folders = [one["Prefix"] for page in pages for one in page.get("CommonPrefixes", [])]
        return [one for page in pages for one in _objects_in(page)], folders

    def find(self, key: str) -> StoredObject | None:
        return next((one for one in self.entries(key)[0] if one.key == key), None)

    def download(self, listed: StoredObject, file: Path) -> None:
        """Writes the object as it was listed, or fails if it has changed since."""

        def copy() -> str:
            answer = self._s3.get_object(Bucket=self.bucket.name, Key=listed.key)
            with file.open("wb") as stream:
                shutil.copyfileobj(answer["Body"], stream, 2**20)
            return _etag(answer)

        etag = self._ask(listed.key, copy)
        if file.stat().st_size != listed.size or (etag and listed.etag and etag != listed.etag):
            raise self._changed(listed.key)

    def upload(self, file: Path, key: str, replaced: StoredObject | None) -> None:
        """One request writes the whole object, unless another has taken the place of `replaced`."""

        def put(**condition: str) -> None:
            with file.open("rb") as stream:
                self._s3.put_object(Bucket=self.bucket.name, Key=key, Body=stream, **condition)

        def put_if_unchanged() -> None:
            try:
                put(**({"IfMatch": f'"{replaced.etag}"'} if replaced else {"IfNoneMatch": "*"}))
            except exceptions.ClientError as error:
                if _code(error) != "NotImplemented":
                    raise
                put()  # not every server knows conditions

        self._ask(key, put_if_unchanged)

    def _pages(self, prefix: str, **options: str) -> list[dict[str, Any]]:
        paginator = self._s3.get_paginator("list_objects_v2")
        pages = paginator.paginate(Bucket=self.bucket.name, Prefix=prefix, **options)
        return self._ask(self.bucket.key, lambda: list(pages))

    def _ask(self, key: str, request: Callable[[], Value]) -> Value:
        try:
            return request()
        except (
            exceptions.BotoCoreError,
            exceptions.ClientError,
            urllib3.exceptions.HTTPError,
            ValueError,  # for an endpoint that is no URL
        ) as error:
            explained = self._explained(key, error)
        # It is raised out here, since Dagster also records the error that was being handled.
        raise explained

    def _explained(self, key: str, error: Exception) -> Exception:
        url, cause = Bucket(self.bucket.name, key), without_passwords(str(error))
        response = error.response if isinstance(error, exceptions.ClientError) else {}
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        code = _code(error) if response else ""
        if code in _CHANGED:
            return self._changed(key)
        if isinstance(error, _BROKEN_CONNECTION) or code in _BUSY or status == 429 or status >= 500:
            return OutageError(
                f"The storage of {url} failed ({cause}). Nothing partial was kept. "
                "Run again when it is back."
            )
        kind = AccessDeniedError if status == 403 else UserError
        return kind(
            f"Cannot use {url} ({cause}). Check the bucket's name, and the variables "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_DEFAULT_REGION and AWS_ENDPOINT_URL."
        )

    def _changed(self, key: str) -> OutageError:
        return OutageError(f"{Bucket(self.bucket.name, key)} has just changed. Run again.")


def _objects_in(page: dict[str, Any]) -> list[StoredObject]:
    return [
        StoredObject(one["Key"], one["Size"], _etag(one), one["LastModified"].timestamp())
        for one in page.get("Contents", [])
    ]


def _etag(answer: dict[str, Any]) -> str:
    return str(answer.get("ETag", "")).strip('"')


def _code(error: Any) -> str:
    return str(error.response.get("Error", {}).get("Code"))
