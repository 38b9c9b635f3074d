"""How sure a figure is. One account's cases move together, so accounts are drawn."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

_SAMPLES, _SAMPLES_AT_ONCE = 1000, 50


def bootstrap_average_precision(
    labels: np.ndarray, groups: np.ndarray, scores: Sequence[np.ndarray]
) -> np.ndarray:
    """[models, samples], with the same draws for every model so that differences are paired."""
    numbers = np.unique(groups, return_inverse=True)[1]
    size = int(numbers.max()) + 1
    counts = [_counts_by_cut(labels, numbers, size, column) for column in scores]
    rng, found = np.random.default_rng(0), []
    for _ in range(_SAMPLES // _SAMPLES_AT_ONCE):
        draws = [
            np.bincount(rng.integers(size, size=size), minlength=size)
            for _ in range(_SAMPLES_AT_ONCE)
        ]
        weights = np.array(draws, np.float32).T.copy()
        found.append([_average_precision(bad @ weights, good @ weights) for good, bad in counts])
    samples = np.concatenate(found, axis=1)
    return samples[:, ~np.isnan(samples[0])]  # a sample without an illicit case says nothing


def bootstrap_sum(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """[samples]: the sum of whole numbers, of which most are 0."""
    numbers = np.unique(groups, return_inverse=True)[1]
    totals, accounts = np.unique(np.bincount(numbers, values), return_counts=True)
    draws = np.random.default_rng(0).multinomial(
        accounts.sum(), accounts / accounts.sum(), _SAMPLES
    )
    return draws @ totals


def _counts_by_cut(
    labels: np.ndarray, groups: np.ndarray, size: int, scores: np.ndarray
) -> list[sparse.csr_array]:
    """For each class, [cuts, groups]: the cases first flagged at each illicit case's score."""
    cuts = np.unique(-scores[labels == 1])
    cut = np.searchsorted(cuts, -scores)
    masks = ((labels == label) & (cut < len(cuts)) for label in (0, 1))
    return [
        sparse.csr_array(
            (np.ones(mask.sum(), np.float32), (cut[mask], groups[mask])), (len(cuts), size)
        )
        for mask in masks
    ]


def _average_precision(illicit: np.ndarray, licit: np.ndarray) -> np.ndarray:
    caught = illicit.cumsum(axis=0, dtype=np.float64)
    precision = caught / np.maximum(caught + licit.cumsum(axis=0, dtype=np.float64), 1)
    return (illicit * precision).sum(axis=0) / np.where(caught[-1], caught[-1], np.nan)
