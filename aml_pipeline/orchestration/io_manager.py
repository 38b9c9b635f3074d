"""Gives the `ledger`, `scores` and `alerts` to a team's own assets, as ordinary inputs."""

from typing import TYPE_CHECKING, Any

import dagster as dg

from aml_pipeline.catalog import LEDGER
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.names import periods_of
from aml_pipeline.settings.clock import FOREVER, Clock, microseconds, parse_moment
from aml_pipeline.settings.home import Home

if TYPE_CHECKING:
    import polars as pl

IO_MANAGER = "aml_tables"
PUBLISHED = (LEDGER, "scores", "alerts")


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
        if name == LEDGER:
            table = self._payments(context, dataset)
        else:
            read = published.scores if name == "scores" else published.alerts
            table = read(Archive(self._home, dataset), set(context.asset_partition_keys))
        return table.collect() if context.dagster_type.typing_type is pl.DataFrame else table

    def _payments(self, context: dg.InputContext, dataset: str) -> "pl.LazyFrame":
        from aml_pipeline.admission.readings import shelf_of, training_source
        from aml_pipeline.ledger.published import payments

        home = self._home.reread()
        run = Run(home, dataset, "default", home.settings(dataset), sources={})
        ledger = shelf_of(run).latest(training_source(run))
        if ledger.number is None:
            raise UserError(f"{dataset} has no ledger for these settings. Materialise it first.")
        return payments(ledger, _span_of_reader(context, run, ledger.clock))


def _span_of_reader(context: dg.InputContext, run: Run, clock: Clock) -> tuple[int, int]:
    """The time that the reading asset's own partitions cover. Any other asset gets all of it."""
    step = context.step_context
    partitions = step.entity_partitions_def
    if isinstance(partitions, dg.TimeWindowPartitionsDefinition):
        window = step.partition_time_window
        start, end = (clock.read(moment, "The partition") for moment in (window.start, window.end))
        return start, end - 1
    if getattr(partitions, "name", None) == periods_of(run.dataset).name:
        keys, length = step.partition_key_range, microseconds(run.settings.period)
        # A numeric time is written with fewer digits than it has.
        starts = [round(clock.read(parse_moment(key), key) / length) * length for key in keys]
        return min(starts), max(starts) + length - 1
    return -FOREVER, FOREVER
