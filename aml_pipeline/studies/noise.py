"""Features and edges with noise, as GCPAL's robustness analysis adds it."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from aml_pipeline.engine.code import code_digest
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.studies.design import Noise
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.training.features import Features
from aml_pipeline.training.split import SplitCases

_CHUNK_ROWS = _FITTING_ROWS = 100_000


@dataclass(frozen=True)
class NoisyFeatures:
    clean: Features
    noise: Noise
    seed: int

    def digest(self) -> list[str]:
        own = value_digest([self.noise, self.seed, code_digest(__name__)])
        return [*self.clean.digest(), own]

    def load(self) -> Slice:
        return _latest(self)

    def load_visible(self) -> Slice:
        return self.load().head(SplitCases(self.clean.run).visible()["count"])


@lru_cache(maxsize=1)  # a cell loads it several times, and it can run to gigabytes
def _latest(source: NoisyFeatures) -> Slice:
    visible = len(source.clean.load_visible())
    return with_noise(source.clean.load(), visible, source.noise, source.seed)


def with_noise(data: Slice, visible: int, noise: Noise, seed: int) -> Slice:
    """Only the first `visible` cases set the scale of the noise."""
    assert data.times is not None
    if noise.edges:
        rng = np.random.default_rng([seed, 0])
        data = replace(data, edges=_add_edges(data.edges, data.times, noise.edges, rng))
    if noise.features:
        rng = np.random.default_rng([seed, 1])
        data = replace(data, features=_replace_values(data.features, visible, noise.features, rng))
    return data


def _add_edges(edges: Csr, times: np.ndarray, share: float, rng: np.random.Generator) -> Csr:
    """Links random pairs. As along real edges, no case sees a later one."""
    count = round(share * len(edges.indices))
    pairs = rng.integers(len(edges), size=(count, 2))
    rows, neighbours = pairs.ravel(), pairs[:, ::-1].ravel()
    kept = np.flatnonzero((times[neighbours] <= times[rows]) & (rows != neighbours))[:count]
    rows, neighbours = np.r_[edges.owners(), rows[kept]], np.r_[edges.indices, neighbours[kept]]
    return Csr.from_pairs(rows, neighbours, len(edges))


def _replace_values(
    table: np.ndarray, visible: int, share: float, rng: np.random.Generator
) -> np.ndarray:
    """With Gaussian noise of their column's mean and deviation."""
    sample = np.ma.masked_invalid(table[: visible : -(-visible // _FITTING_ROWS)].astype(float))
    mean, deviation = sample.mean(0).filled(0), sample.std(0).filled(0)
    noisy = np.array(table)
    for start in range(0, len(noisy), _CHUNK_ROWS):
        chunk = noisy[start : start + _CHUNK_ROWS]
        rows, columns = np.nonzero(rng.random(chunk.shape, np.float32) < share)
        chunk[rows, columns] = rng.normal(mean[columns], deviation[columns])
    return noisy
