"""A dataset's records, and what follows from them. They are the truth, and MLflow their mirror."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.records import Records
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.registry import DETECTORS

if TYPE_CHECKING:
    from aml_pipeline.model.card import Card
    from aml_pipeline.model.package import Package

PROMOTED, ROLLED_BACK, CHALLENGED, REFUSED = "promoted", "rolled back", "challenged", "refused"


@dataclass(frozen=True)
class Standing:
    """Who holds which place. A model's version is its record's number."""

    decisions: list[Summary]

    @cached_property
    def _champions(self) -> list[int]:
        champions: list[int] = []
        for decision in self.decisions:
            if decision["action"] == PROMOTED:
                champions.append(decision["version"])
            elif decision["action"] == ROLLED_BACK:
                champions.pop()
        return champions

    @property
    def champion(self) -> int | None:
        return self._champions[-1] if self._champions else None

    @property
    def former_champion(self) -> int | None:
        return self._champions[-2] if len(self._champions) > 1 else None

    @property
    def challenge(self) -> Summary | None:
        """The latest judgement of a model that has not been promoted since."""
        judged = [d for d in self.decisions if d["action"] == CHALLENGED]
        return judged[-1] if judged and self.latest[judged[-1]["version"]] is judged[-1] else None

    @property
    def challenger(self) -> int | None:
        return self.challenge["version"] if self.challenge else None

    @cached_property
    def latest(self) -> dict[int, Summary]:
        return {decision["version"]: decision for decision in self.decisions}

    @property
    def ever_promoted(self) -> list[int]:
        return [d["version"] for d in self.decisions if d["action"] == PROMOTED]


class Archive:
    def __init__(self, home: Home, dataset: str) -> None:
        self._dataset, root = dataset, home.state_folder("records") / dataset
        self.models, self.decisions = Records(root / "models"), Records(root / "decisions")
        self.scores, self.alerts = Records(root / "scores"), Records(root / "alerts")
        self._packages: dict[int, Package] = {}
        self._cards: dict[int, Card] = {}

    @classmethod
    def of(cls, run: Run) -> "Archive":
        """One for each run, so that its steps share the models that have been loaded."""
        return run.remember("archive", lambda: cls(run.home, run.dataset))

    def standing(self) -> Standing:
        return Standing([record.summary for record in self.decisions.all()])

    def champion(self) -> int:
        standing = self.standing()
        if standing.champion:
            return standing.champion
        why = f" Its last model's {standing.decisions[-1]['reason']}." if standing.decisions else ""
        raise UserError(f"{self._dataset} has no champion.{why} Run `aml run {self._dataset}`.")

    def card(self, version: int) -> "Card":
        from aml_pipeline.model.card import CARD, Card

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

    def is_neural(self, version: int) -> bool:
        """Whether the model, or a member of it, can use a GPU. It is not loaded for that."""
        from aml_pipeline.detectors.base import DESCRIPTION

        model = self.models[version]
        described = (model.json(file) for file in model.files if file.endswith(DESCRIPTION))
        return any(DETECTORS[description["detector"]].neural for description in described)

    def latest_scores(self) -> dict[int, Output]:
        """By period. Scores of files from outside the dataset belong to none."""
        records = (record for record in self.scores.all() if "period" in record.summary)
        return {record.summary["period"]: record for record in records}

    def latest_alerts(self) -> dict[int, Output]:
        return {record.summary["period"]: record for record in self.alerts.all()}
