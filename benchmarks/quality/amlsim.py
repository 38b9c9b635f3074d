"""AMLSim's accounts, with 60% of them labelled."""

from benchmarks.detection import datasets
from benchmarks.detection.ledgers import LedgerQuality
from benchmarks.detection.peers import account_aggregates
from benchmarks.detection.runs import Setup

BENCHMARK = LedgerQuality(
    work="AMLSim, 60% of labels",
    metric="f1",
    target="0.85",
    setup=Setup(datasets.amlsim),
    detector="gbdt",
    label_ratio=0.6,
    peer_name="aggregates + LightGBM",
    peer_features=account_aggregates,
    peer_label_ratio=0.6,
)
