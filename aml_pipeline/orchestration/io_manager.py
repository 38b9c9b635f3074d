"""Gives `scores` and `alerts` to a team's own assets, as ordinary inputs."""

from typing import Any

import dagster as dg

from aml_pipeline.model.archive import Archive
from aml_pipeline.settings.home import Home

IO_MANAGER = "aml_tables"
PUBLISHED = ("scores", "alerts")


class PublishedTables(dg.IOManager):
    def __init__(self, home: Home) -> None:
        self._home = home

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        """The steps write their own records, so nothing is left to store."""

    def load_input(self, context: dg.InputContext) -> Any:
        """A LazyFrame of the input's partitions, or a DataFrame where it is annotated as one."""
        import polars as pl

        from aml_pipeline.scoring import published

        dataset, name = context.asset_key.path
        read = published.scores if name == "scores" else published.alerts
        table = read(Archive(self._home, dataset), set(context.asset_partition_keys))
        return table.collect() if context.dagster_type.typing_type is pl.DataFrame else table
