"""Where a dataset's files are and what their columns mean."""

from typing import Annotated, Literal

from pydantic import Field

from aml_pipeline.settings.base import DataPath, Duration, Section
from aml_pipeline.settings.clock import TimeUnit


class Source(Section):
    """What every format has."""

    format: str = Field(description="The layout of the files.")
    time_unit: TimeUnit = Field("day", description="What a numeric time counts.")


class EllipticSource(Source):
    """The Elliptic dataset as downloaded."""

    path: DataPath = Field(description="The folder or zip that holds the three CSV files.")


class NodeFile(Section):
    """A graph's nodes, one a row."""

    path: DataPath = Field(description="A CSV or Parquet file.")
    id: str = Field(description="The column of node ids.")
    label: str = Field(description="The column of labels; an empty one is unknown.")
    features: list[str] = Field(min_length=1, description="The numeric columns to learn from.")
    local_features: list[str] | None = Field(
        None, description="Those of `features` that describe the node alone; all by default."
    )
    time: str | None = Field(None, description="The column of times.")
    part: str | None = Field(None, description="The column that says train, validation or test.")


class EdgeFile(Section):
    """A graph's edges, in the direction of the money."""

    path: DataPath = Field(description="A CSV or Parquet file.")
    source: str = Field(description="The column of the paying node.")
    target: str = Field(description="The column of the paid node.")


class GraphSource(Source):
    """Any graph with features on its nodes."""

    nodes: NodeFile
    edges: EdgeFile


class LabelFile(Section):
    """Labels kept apart from the payments."""

    path: DataPath = Field(description="A file, a folder or a glob.")
    id: str | list[str] = Field(description="The column or columns of the payment or account.")
    label: str | None = Field(
        None, description="The column of labels; without one, every row is illicit."
    )
    missing: Literal["unknown", "licit"] = Field(description="What a case without a label is.")
    known_at: str | None = Field(None, description="The column of when the label became known.")
    active_from: str | None = Field(None, description="The column of when the activity began.")
    active_to: str | None = Field(None, description="The column of when the activity ended.")
    typology: str | None = Field(None, description="The column of the kind of laundering.")


class PaymentsSource(Source):
    """What every ledger format has."""

    path: DataPath = Field(description="A file, a folder or a glob.")
    unit: Literal["payment", "account"] = Field("payment", description="What gets a score.")
    review_period: Duration = Field(
        "30d", description="With `unit: account` and dated labels, the time that a case covers."
    )
    external_accounts: list[str] = Field(
        [], description="Accounts that stand for the outside world, and link nobody."
    )
    labels: LabelFile | None = None
    max_bad_rows: Annotated[float, Field(ge=0)] = Field(
        0, description="Unreadable rows to quarantine and go on: a count, or a share under 1."
    )
    trusted_attributes: list[str] = Field(
        [], description="Attributes to keep although they seem to give the label away."
    )
