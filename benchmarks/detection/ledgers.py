"""Our boosted trees against LightGBM on a peer's features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from aml_pipeline.cases.build import CaseData
from benchmarks.detection.intervals import Metric, compare, in_words
from benchmarks.detection.peers import boosted_predictions
from benchmarks.detection.runs import SEEDS, Setup, our_predictions
from benchmarks.harness import Facts, Session


@dataclass(frozen=True)
class LedgerQuality:
    """Its ratio is of the gaps to 1: at 2, ours has half of the peer's."""

    work: str
    metric: Metric
    target: str
    setup: Setup
    detector: str  # chosen on validation
    label_ratio: float
    peer_name: str
    peer_features: Callable[[CaseData], np.ndarray]
    peer_label_ratio: float

    def run(self, session: Session) -> Facts:
        where = session.scratch, session.repeats or SEEDS
        ours = session.once(our_predictions, *where, self.setup, self.detector, self.label_ratio)
        plain = Setup(self.setup.dataset)  # no peer has hindsight
        peer = session.once(
            boosted_predictions, *where, plain, self.peer_features, self.peer_label_ratio
        )
        return compare(ours, peer, self.metric) | {"metric": self.metric}

    def describe(self, figures: Facts) -> str:
        lines = [f"{self.work}: test {self.metric} with 95% interval; target {self.target}"]
        for name, side in ((self.detector, figures["ours"]), (self.peer_name, figures["peer"])):
            seeds = " ".join(f"{value:.3f}" for value in side["seeds"])
            both = f"AP {side['average_precision']:.3f}, F1 {side['f1']:.3f}"
            lines.append(f"{name}: {in_words(side)}; seeds {seeds}; {both}")
        lines.append(f"gain {in_words(figures['gain'])}; ratio of errors {figures['ratio']:.2f}")
        return "\n".join(lines)
