"""Where a graph's files are and what their columns mean."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from aml_pipeline.settings.base import DataPath
from aml_pipeline.settings.clock import TimeUnit
from aml_pipeline.settings.remotes import Table
from aml_pipeline.settings.source_base import LabelFile, Source, refuse_shared_columns

_NUMBERED = re.compile(r"(.*)\{(\d{1,4})\.\.(\d{1,4})\}(.*)")


def _spell_out_ranges(names: list[str]) -> list[str]:
    """`f{1..3}` becomes f1, f2 and f3, and `f{08..10}` becomes f08, f09 and f10."""
    spelt = []
    for name in names:
        match = _NUMBERED.fullmatch(name)
        if not match:
            spelt.append(name)
            continue
        before, first, last, after = match.groups()
        if int(first) > int(last):
            raise ValueError(f"{name!r} counts down; write the lower number first")
        numbers = range(int(first), int(last) + 1)
        spelt += [before + str(number).zfill(len(first)) + after for number in numbers]
    return spelt


FeatureNames = Annotated[list[str], AfterValidator(_spell_out_ranges)]


class NodesSource(Source):
    """What every graph format has. A numeric time is a time step."""

    time_unit: TimeUnit = Field("day", description="How long a time step is.")


class EllipticSource(NodesSource):
    """The Elliptic dataset as downloaded."""

    path: DataPath = Field(description="The folder or zip that holds the three CSV files.")


class NodeFile(Table):
    """A graph's nodes: a row for each, or for each node and time."""

    role = "nodes"

    id: str = Field(description="The column of node ids.")
    label: str | None = Field(None, description="The column of labels, if this file has them.")
    features: FeatureNames = Field(
        min_length=1,
        description='The numeric columns to learn from; `"f{1..3}"` stands for f1, f2 and f3.',
    )
    local_features: FeatureNames | None = Field(
        None, description="Those of `features` that describe the node alone; all by default."
    )
    time: str | None = Field(None, description="The column of times.")
    per_time: bool = Field(
        False, description="A node may have a row at each time, and each of those is a case."
    )
    part: str | None = Field(None, description="The column that says train, validation or test.")

    @model_validator(mode="after")
    def _features_are_only_features(self) -> Self:
        roles = {"id": self.id, "label": self.label, "time": self.time, "part": self.part}
        refuse_shared_columns(self.features, {role: [name] for role, name in roles.items()})
        if strangers := [name for name in self.local_features or [] if name not in self.features]:
            raise ValueError(f"local_features names {strangers[0]!r}; add it to features too")
        return self

    @model_validator(mode="after")
    def _rows_per_time_have_times(self) -> Self:
        if self.per_time and not self.time:
            raise ValueError("per_time needs each row's time; name its column in nodes.time")
        return self


class EdgeFile(Table):
    """A graph's edges, in the direction of the money."""

    role = "edges"

    source: str = Field(description="The column of the paying node.")
    target: str = Field(description="The column of the paid node.")
    time: str | None = Field(
        None, description="The column of when the money went; only with `nodes.per_time`."
    )


class GraphSource(NodesSource):
    """Any graph with features on its nodes."""

    nodes: NodeFile = Field(description="The file of nodes and its columns.")
    edges: EdgeFile = Field(description="The file of edges and its columns.")
    labels: LabelFile | None = Field(None, description="A separate file of labels.")
    missing_label: Literal["unknown", "licit"] = Field(
        "unknown", description="What a case without a label is, as for a blank in the label column."
    )

    @property
    def missing(self) -> Literal["unknown", "licit"]:
        """What a case without a label is."""
        return (self.labels and self.labels.missing) or self.missing_label

    @model_validator(mode="after")
    def _labels_name_one_node(self) -> Self:
        if self.labels and len(self.labels.id) > 1:
            raise ValueError(
                "a node's id is one column, so name only that in labels.id; for a label of one "
                "time, name the column of times in both labels.active_from and labels.active_to"
            )
        return self

    @model_validator(mode="after")
    def _other_times_suit_the_nodes(self) -> Self:
        if self.labels and self.labels.known_at and not self.nodes.time:
            raise ValueError("labels.known_at needs the nodes' times; name them in nodes.time")
        times = {"edges.time": self.edges.time}
        if self.labels:
            times["labels.active_from"] = self.labels.active_from
            times["labels.active_to"] = self.labels.active_to
        for name, column in times.items():
            if column and not self.nodes.per_time:
                raise ValueError(
                    f"{name} chooses among a node's times, but each node has one row; "
                    "remove it, or set nodes.per_time: true"
                )
        return self
