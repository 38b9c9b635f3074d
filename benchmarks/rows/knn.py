"""Every node's 15 nearest neighbours by cosine, on Elliptic's size, against an exact search.

An exact search costs the same for every query, so the peer answers every tenth and its time is
multiplied by ten. Its answers are the truth that our recall is measured against.
"""

from pathlib import Path

import numpy as np

from aml_pipeline.settings.pipeline import KnnSettings
from benchmarks.harness import Facts, Row, Trial, require

_SETTINGS = KnnSettings()
_EVERY = 10


def prepare(folder: Path, size: int) -> None:
    from aml_pipeline.tensors.scaling import Scaler
    from benchmarks.inputs import blended_features

    features = blended_features(size).astype(np.float32)
    vectors = Scaler.fit(features, "quantile").transform(features)
    np.save(folder / "vectors.npy", vectors.astype(np.float32))


def ours(trial: Trial) -> Facts:
    from aml_pipeline.knn.search import nearest_neighbours

    vectors = np.load(trial.folder / "vectors.npy")
    with trial.timed():
        found = nearest_neighbours(vectors, _SETTINGS)
    np.save(trial.folder / "ours.npy", found.indices[::_EVERY])
    return {"search": found.method}


def peer(trial: Trial) -> Facts:
    import faiss

    vectors = np.load(trial.folder / "vectors.npy")
    faiss.normalize_L2(vectors)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    queries = np.ascontiguousarray(vectors[::_EVERY])
    with trial.timed():
        similarities = index.search(queries, _SETTINGS.k + 1)[0]  # with the query itself
    trial.seconds *= len(vectors) / len(queries)
    trial.cpu_seconds *= len(vectors) / len(queries)
    np.save(trial.folder / "weakest.npy", similarities[:, -1])
    return {"queries_timed": len(queries)}


def check(folder: Path, ours: Facts, peer: Facts) -> Facts:
    vectors, found = np.load(folder / "vectors.npy"), np.load(folder / "ours.npy")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    with_query = np.sort(np.column_stack([np.arange(len(found)) * _EVERY, found]))
    require(np.diff(with_query).all(), "a node is its own neighbour, or has one twice")
    # Any of several equally near nodes is a right answer.
    similarities = np.einsum("qd,qkd->qk", vectors[::_EVERY], vectors[found])
    recall = float(np.mean(similarities >= np.load(folder / "weakest.npy")[:, None] - 1e-6))
    require(recall >= _SETTINGS.recall, f"our recall is only {recall:.3f}")
    return {"recall": recall, "search": ours["search"], "queries timed": peer["queries_timed"]}


BENCHMARK = Row(
    work="15 neighbours of 165 features",
    peer_name="FAISS exact, from a tenth of the queries",
    target=10,
    size=203_769,
    prepare=prepare,
    ours=ours,
    peer=peer,
    check=check,
)
