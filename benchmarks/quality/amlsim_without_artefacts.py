"""AMLSim's accounts, with the amounts shuffled and repeated rows removed."""

from dataclasses import replace

from benchmarks.detection import datasets
from benchmarks.detection.runs import Setup
from benchmarks.quality import amlsim

BENCHMARK = replace(
    amlsim.BENCHMARK,
    work="AMLSim, amounts shuffled and repeats removed",
    target="none",
    setup=Setup(datasets.amlsim_without_artefacts),
)
