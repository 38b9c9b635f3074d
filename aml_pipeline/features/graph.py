"""What AF adds to a graph that has no aggregated columns of its own."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numba import njit

from aml_pipeline.cases.build import CaseData
from aml_pipeline.features.ledger.own_fields import escaped
from aml_pipeline.features.table import Feature, FeatureTable
from aml_pipeline.tensors.csr import Csr


def node_features(data: CaseData, local_only: bool) -> FeatureTable:
    local = data.recipe.local_features
    given = data.rows.select(pl.selectors.by_name(local)) if local_only else data.rows
    values, names = given.to_numpy(order="c"), given.columns
    if data.recipe.add_aggregates and not local_only:
        assert data.parents
        own = values[:, : len(local)]
        added, added_names = neighbour_aggregates(own, local, data.cases.edges, data.parents)
        values, names = np.hstack([values, added]), names + added_names
    families = ["local"] * len(local) + ["neighbours"] * (len(names) - len(local))
    columns = zip(names, families, strict=True)
    return FeatureTable(values, [Feature(n, f, f"{escaped(n)} is {{value}}") for n, f in columns])


def neighbour_aggregates(
    features: np.ndarray, names: Sequence[str], edges: Csr, parents: Csr
) -> tuple[np.ndarray, list[str]]:
    """Degrees and summaries of the neighbours' features: the added columns and their names.

    Missing values are skipped, and a summary of nothing is NaN. Nothing looks ahead, because
    neither `edges` nor `parents` does.
    """
    features = np.ascontiguousarray(features, np.float32)
    degrees = edges.degrees.astype(np.float32)[:, None]
    blocks = [
        (["neighbour_count"], degrees),
        (["payer_count"], parents.degrees[:, None]),
        (["neighbour_mean_degree"], _means(degrees, edges.indptr, edges.indices)),
        (_named("neighbour_mean", names), _means(features, edges.indptr, edges.indices)),
        (_named("neighbour_max", names), _maxima(features, edges.indptr, edges.indices)),
        (_named("payer_mean", names), _means(features, parents.indptr, parents.indices)),
    ]
    columns = np.concatenate([values for _, values in blocks], axis=1, dtype=np.float32)
    return columns, [name for block_names, _ in blocks for name in block_names]


def _named(summary: str, names: Sequence[str]) -> list[str]:
    return [f"{summary}:{name}" for name in names]


@njit(cache=True)
def _means(values: np.ndarray, indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    means = np.empty_like(values)
    width = values.shape[1]
    for row in range(len(values)):
        totals, counts = np.zeros(width), np.zeros(width)
        for neighbour in indices[indptr[row] : indptr[row + 1]]:
            for column in range(width):
                if not np.isnan(values[neighbour, column]):
                    totals[column] += values[neighbour, column]
                    counts[column] += 1
        for column in range(width):
            means[row, column] = totals[column] / counts[column] if counts[column] else np.nan
    return means


@njit(cache=True)
def _maxima(values: np.ndarray, indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    maxima = np.full_like(values, np.nan)
    for row in range(len(values)):
        for neighbour in indices[indptr[row] : indptr[row + 1]]:
            np.fmax(maxima[row], values[neighbour], maxima[row])
    return maxima
