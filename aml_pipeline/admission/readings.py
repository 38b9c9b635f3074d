"""Which of a dataset's ledgers is read, and what its new rows are held to.

Training reads as the settings say. A model reads as it was trained to, which is usually the same.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.features.ledger.windows import duration_words
from aml_pipeline.ledger.shelf import Shelf, meaning_of
from aml_pipeline.ledger.standards import Standards
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.time_unit import trained_time_unit
from aml_pipeline.settings.clock import FOREVER, microseconds
from aml_pipeline.settings.sources import PaymentsSource

if TYPE_CHECKING:
    from aml_pipeline.model.card import Card


def shelf_of(run: Run) -> Shelf:
    return Shelf(run.home, run.dataset)


def training_source(run: Run) -> PaymentsSource:
    source = run.settings.source
    assert isinstance(source, PaymentsSource)
    return source.with_default_unit(trained_time_unit(run))


def model_source(run: Run, card: "Card") -> PaymentsSource:
    """The settings of the ledger that the model scores."""
    own, reading = training_source(run), card.reading(run.settings.source)
    assert isinstance(reading, PaymentsSource)
    return own if meaning_of(reading) == meaning_of(own) else reading


def scoring_source(run: Run) -> PaymentsSource:
    """That of the champion, where there is one."""
    card = _card(run, Archive.of(run).standing().champion)
    return model_source(run, card) if card else training_source(run)


def standards_for(run: Run, source: PaymentsSource) -> Standards:
    standing, settings = Archive.of(run).standing(), run.settings
    champion, predecessor = _card(run, standing.champion), _card(run, standing.predecessor)
    rated = None
    if champion and meaning_of(model_source(run, champion)) == meaning_of(source):
        rated = champion.with_rates(settings.features.exchange_rates).rated_currencies
    return Standards(
        max_gap=microseconds(settings.max_gap),
        retention=_retention(run, champion),
        rated_currencies=rated,
        scored_until=_scored_without_ledger(run, source),
        suite=settings.expectations,
        is_trained=bool(predecessor and _has_same_columns(predecessor, source)),
        customer_attributes=_customer_attributes(run, source),
        needs_holders="customer" in (source.unit, champion and champion.source.get("unit")),
    )


def _customer_attributes(run: Run, source: PaymentsSource) -> tuple[str, ...]:
    """Those of the models that may score or correct a period."""
    if not source.customers:
        return ()
    standing = Archive.of(run).standing()
    cards = (_card(run, version) for version in [*standing.ever_promoted, standing.challenger])
    tables = (card.source.get("customers") or {} for card in cards if card)
    return tuple(name for table in tables for name in table.get("attributes", []))


def _card(run: Run, version: int | None) -> "Card | None":
    """A damaged model must not prevent the training of its successor."""
    with suppress(CorruptOutputError):
        if version and (card := Archive.of(run).card(version)).plan:
            return card
    return None


def _scored_without_ledger(run: Run, source: PaymentsSource) -> int:
    """The end of the periods that format 1 issued. Only a new ledger needs to be told."""
    if shelf_of(run).folder(source).latest() is not None:
        return -FOREVER
    with suppress(CorruptOutputError):  # scoring names a damaged record
        issued = (record.summary for record in Archive.of(run).alerts.all())
        ends = (one["period"] + one["period_length"] for one in issued if not one.get("ledger"))
        return max(ends, default=-FOREVER)
    return -FOREVER


def _has_same_columns(card: "Card", source: PaymentsSource) -> bool:
    trained = card.reading(card.trained_source())
    assert isinstance(trained, PaymentsSource)
    then, now = meaning_of(trained), meaning_of(source)
    return all(then[name] == now[name] for name in ("columns", "time_unit"))


def _retention(run: Run, champion: "Card | None") -> int | None:
    retention = run.settings.retention
    if retention is None:
        return None
    if retention != run.home.settings(run.dataset).retention:
        raise UserError("retention deletes payments for good, so only aml.yaml can set it.")
    if champion and not champion.cases.spans_whole_file:
        needed = champion.look_back + champion.hindsight + microseconds(run.settings.period)
        if microseconds(retention) < needed:
            raise UserError(
                f"retention is {retention}, but the champion of {run.dataset} needs "
                f"{duration_words(needed)} of payments to score a period. Raise it."
            )
    return microseconds(retention)
