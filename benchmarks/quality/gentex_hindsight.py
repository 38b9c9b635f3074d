"""AMLGentex's payments, each scored a week later."""

from dataclasses import replace

from benchmarks.quality import gentex

BENCHMARK = replace(
    gentex.BENCHMARK,
    work="AMLGentex, 7 days' hindsight",
    target="0.80",
    setup=replace(gentex.BENCHMARK.setup, assignments=("hindsight=7d",)),
)
