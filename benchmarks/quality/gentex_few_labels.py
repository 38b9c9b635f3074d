"""AMLGentex's payments with a tenth of the labels, against the peer with all."""

from dataclasses import replace

from benchmarks.quality import gentex

BENCHMARK = replace(
    gentex.BENCHMARK, work="AMLGentex, 10% of labels", target="the peer's", label_ratio=0.1
)
