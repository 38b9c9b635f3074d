"""A dataset's records, and which model holds which place. Reading them loads no model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Final

from aml_pipeline.engine.records import Records
from aml_pipeline.model.summaries import (
    AlertsSummary,
    Decision,
    ModelSummary,
    SampleSummary,
    ScoresSummary,
    ShadowSummary,
)
from aml_pipeline.settings.home import Home

CARD = "card.json"  # in each model's record
PROMOTED: Final = "promoted"
ROLLED_BACK: Final = "rolled back"
CHALLENGED: Final = "challenged"
REFUSED: Final = "refused"


@dataclass(frozen=True)
class Standing:
    """Who holds which place. A model's version is its record's number."""

    decisions: list[Decision]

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
    def predecessor(self) -> int | None:
        """The model whose conventions the next one keeps.

        The champion comes first, so that an experiment's conventions do not outlast it.
        """
        return self.champion or max(self.latest, default=None)

    @property
    def challenge(self) -> Decision | None:
        """The latest judgement of a model that has not been promoted since."""
        judged = [d for d in self.decisions if d["action"] == CHALLENGED]
        return judged[-1] if judged and self.latest[judged[-1]["version"]] is judged[-1] else None

    @property
    def challenger(self) -> int | None:
        return self.challenge["version"] if self.challenge else None

    @cached_property
    def latest(self) -> dict[int, Decision]:
        return {decision["version"]: decision for decision in self.decisions}

    @property
    def ever_promoted(self) -> list[int]:
        return [d["version"] for d in self.decisions if d["action"] == PROMOTED]


class DatasetRecords:
    def __init__(self, home: Home, dataset: str) -> None:
        root = home.state_folder("records") / dataset
        self.models: Records[ModelSummary] = Records(root / "models")
        self.decisions: Records[Decision] = Records(root / "decisions")
        self.scores: Records[ScoresSummary] = Records(root / "scores")
        self.alerts: Records[AlertsSummary] = Records(root / "alerts")
        self.shadows: Records[ShadowSummary] = Records(root / "shadows")
        self.samples: Records[SampleSummary] = Records(root / "samples")

    def standing(self) -> Standing:
        return Standing([record.summary for record in self.decisions.all()])
