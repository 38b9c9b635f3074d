"""A dataset's records, and what follows from them. They are the truth, and MLflow their mirror."""

from typing import TYPE_CHECKING

from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.model.records import CARD, DatasetRecords
from aml_pipeline.model.summaries import AlertsRecord, ScoresRecord
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.registry import DETECTORS

if TYPE_CHECKING:
    from aml_pipeline.model.card import Card
    from aml_pipeline.model.package import Package


class Archive(DatasetRecords):
    def __init__(self, home: Home, dataset: str) -> None:
        super().__init__(home, dataset)
        self.dataset = dataset
        self._packages: dict[int, Package] = {}
        self._cards: dict[int, Card] = {}

    @classmethod
    def of(cls, run: Run) -> "Archive":
        """One for each run, so that its steps share the models that have been loaded."""
        return run.remember("archive", lambda: cls(run.home, run.dataset))

    def champion(self) -> int:
        standing = self.standing()
        if standing.champion:
            return standing.champion
        why = f" Its last model's {standing.decisions[-1]['reason']}." if standing.decisions else ""
        raise UserError(f"{self.dataset} has no champion.{why} Run `aml run {self.dataset}`.")

    def card(self, version: int) -> "Card":
        from aml_pipeline.model.card import Card

        if version not in self._cards:
            self._cards[version] = Card(**self.models[version].json(CARD))
        return self._cards[version]

    def package(self, version: int) -> "Package":
        from aml_pipeline.model.package import Package

        if version not in self._packages:
            self._packages[version] = Package.load(self.models[version].path())
        return self._packages[version]

    def is_checked(self, version: int) -> bool:
        """Whether its test held enough labels to claim its figures."""
        return self.models[version].summary.get("checked", True)

    def new_to_both(self, one: int, other: int) -> int | None:
        """From when neither model has seen a case. Only the temporal protocol has such a time."""
        first, second = (self.models[version].summary["fitted_until"] for version in (one, other))
        return None if first is None or second is None else max(first, second)

    def is_neural(self, version: int) -> bool:
        """Whether the model, or a member of it, can use a GPU. It is not loaded for that."""
        from aml_pipeline.detectors.base import DESCRIPTION

        model = self.models[version]
        described = (model.json(file) for file in model.files if file.endswith(DESCRIPTION))
        return any(DETECTORS[description["detector"]].neural for description in described)

    def latest_scores(self) -> dict[int, ScoresRecord]:
        """By period. Scores of files from outside the dataset belong to none."""
        records = (record for record in self.scores.all() if "period" in record.summary)
        return {record.summary["period"]: record for record in records}

    def latest_alerts(self) -> dict[int, AlertsRecord]:
        return {record.summary["period"]: record for record in self.alerts.all()}
