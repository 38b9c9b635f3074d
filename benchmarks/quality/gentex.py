"""AMLGentex's payments, with all labels and no hindsight."""

from benchmarks.detection import datasets
from benchmarks.detection.ledgers import LedgerQuality
from benchmarks.detection.peers import gfp_features
from benchmarks.detection.runs import Setup

BENCHMARK = LedgerQuality(
    work="AMLGentex, no hindsight",
    metric="average_precision",
    target="0.72",
    setup=Setup(datasets.gentex),
    detector="stacked_gbdt",
    label_ratio=1.0,
    peer_name="GFP + LightGBM, all labels, no hindsight",
    peer_features=gfp_features,
    peer_label_ratio=1.0,
)
