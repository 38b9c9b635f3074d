"""Tables that lie in a database or a bucket. Readers see only their local copies."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from aml_pipeline.settings.base import DataPath, Duration, Section
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.passwords import VARIABLE, find_passwords

S3 = "s3://"
CURRENT_COPY = "current"
QUERY_FILE = PurePosixPath("query.parquet")


def is_s3_url(place: object) -> bool:
    return isinstance(place, str) and place.startswith(S3)


def is_plain_key(key: str) -> bool:
    """Whether an object's key is also a path that stays within a folder and names only it."""
    return "\0" not in key and not {"", ".", ".."} & set(key.split("/"))


@dataclass(frozen=True)
class Bucket:
    """An object, a folder or a glob in S3-compatible storage."""

    name: str
    key: str

    @classmethod
    def at(cls, url: str) -> "Bucket":
        name, _, key = url.removeprefix(S3).partition("/")
        has_plain_key = not key or is_plain_key(key.removesuffix("/"))
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name) or not has_plain_key:
            raise ValueError(
                "write it as s3://bucket/folder/name, without `//`, `.` or `..`; "
                "keys and the endpoint come from the AWS_* variables"
            )
        return cls(name, key)

    @property
    def prefix(self) -> str:
        """The key up to the first sign of a glob."""
        return re.split(r"[*?\[]", self.key)[0]

    def __str__(self) -> str:
        return f"{S3}{self.name}/{self.key}"

    @property
    def local_name(self) -> PurePosixPath:
        """The path within a local copy."""
        return PurePosixPath(self.name, self.key)


def _without_literal_password(url: str) -> str:
    if not all(map(VARIABLE.fullmatch, find_passwords(url))):
        raise ValueError(
            "a password here would reach logs and records; put it in an environment variable, "
            "and write ${NAME} in its place"
        )
    return url


class Sql(Section):
    """A query, whose result stands for a file."""

    url: Annotated[str, AfterValidator(_without_literal_password)] = Field(
        description="The database, as an SQLAlchemy URL. `${NAME}` reads the environment, "
        "from which any password must come."
    )
    query: str = Field(pattern=r"[^\s;]", description="One SELECT statement.")
    watermark: str | None = Field(
        None,
        description="A column that rises when a row is added or changed. Of payments, only the "
        "rows from its last value on are fetched.",
    )
    timeout: Duration = Field(
        "10m", description="The longest wait for the database to connect or to send more rows."
    )
    # The settings file's folder is kept, since a variable may hold a relative SQLite path.
    folder: SkipJsonSchema[DataPath] = Path()

    @model_validator(mode="before")
    @classmethod
    def _keep_the_folder(cls, values: Any, info: ValidationInfo) -> Any:
        """A default would not do, since only what is set is pinned."""
        if not info.context or not isinstance(values, dict):
            return values
        if "folder" in values:
            raise ValueError("folder is not a setting; write the file's path in `url`")
        return values | {"folder": Path()}

    @field_validator("timeout")
    @classmethod
    def _leaves_time_to_answer(cls, timeout: str) -> str:
        if microseconds(timeout) <= 0:
            raise ValueError("no database answers in no time; write a duration such as 10m")
        return timeout

    @property
    def local_name(self) -> PurePosixPath:
        """The path within a local copy."""
        return QUERY_FILE


def _is_none(value: object) -> bool:
    return value is None


class Table(Section):
    """Where a table's rows are. For a remote table, `path` is where its local copy lies."""

    role: ClassVar[str]

    path: DataPath = Field(
        description="A file, a folder or a glob, here or under `s3://`. `sql` may take its place."
    )
    # These are dumped only where they are set, so that they change no digest of local settings.
    sql: Sql | None = Field(None, exclude_if=_is_none, description="A query in place of `path`.")
    s3_url: SkipJsonSchema[str | None] = Field(None, exclude_if=_is_none)

    @property
    def remote(self) -> Sql | Bucket | None:
        """Where the rows come from, or None for files on this machine."""
        return Bucket.at(self.s3_url) if self.s3_url else self.sql

    @property
    def copies(self) -> Path:
        """The folder within the state that holds the copies of a remote table."""
        assert self.remote, "a local table has no copies"
        return self.path.parents[len(self.remote.local_name.parts)]

    @model_validator(mode="before")
    @classmethod
    def _point_at_local_copy(cls, values: Any, info: ValidationInfo) -> Any:
        # Pinned settings come with no context, and already point at the copy.
        if not info.context or not isinstance(values, dict):
            return values
        if "s3_url" in values:
            raise ValueError("s3_url is not a setting; write the URL in `path`")
        path, has_query = values.get("path"), values.get("sql") is not None
        if has_query and path is not None:
            raise ValueError("both `path` and `sql` are set; remove one, or set it to null")
        if not has_query and not is_s3_url(path):
            return values
        copy = info.context["copies"] / cls.role / CURRENT_COPY
        if has_query:
            return values | {"path": copy / QUERY_FILE}
        try:
            bucket = Bucket.at(values["path"])
        except ValueError as error:
            raise ValueError(f"`path` is not a usable URL: {error}") from None
        return values | {"path": copy / bucket.local_name, "s3_url": str(bucket)}
