"""The papers' experiments, as data. Dagster loads this, so it imports nothing heavy."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from aml_pipeline.detectors.registry import ENSEMBLE
from aml_pipeline.errors import UserError
from aml_pipeline.settings.pipeline import FeatureSet
from aml_pipeline.settings.reading import suggest
from aml_pipeline.settings.registry import DETECTORS
from aml_pipeline.studies.design import Noise, Study, Variant

_FEATURE_SETS: tuple[FeatureSet, ...] = ("lf", "af")
_DROP_RATES = [0.1, 0.3, 0.5, 0.7, 0.9]
_EDGE_DROP, _FEATURE_DROP = "pretraining.edge_drop", "pretraining.feature_drop"

# What the papers search. The Transformer's gives no values for its graph weight.
RANGES: dict[str, dict[str, list[Any]]] = {
    "gcpal": {
        "pretraining.random_view_weight": [tenths / 10 for tenths in range(11)],
        "pretraining.temperature": [0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0],
        "knn.k": [1, 3, 5, 10, 15, 20, 30, 40, 50],
        "pretraining.batch_size": [64, 128, 256, 512, 1024, 2048],
        _EDGE_DROP: _DROP_RATES,
        _FEATURE_DROP: _DROP_RATES,
    },
    "transformer": {
        "transformer.layers": [1, 2, 3, 4, 5, 6],
        "transformer.graph_weight": [0.0, 0.01, 0.05, 0.1, 0.5, 1.0],
    },
}
# With few labels the encoder would stay random, and its depth and attention would mean nothing.
_TRAINED_ATTENTION = {"transformer.train_encoder_from": 0}
_ABLATIONS: dict[str, dict[str, Any]] = {
    "GCPAL": {},
    "no random views' loss": {"pretraining.random_view_weight": 0},
    "no KNN loss": {"pretraining.random_view_weight": 1},
    "no neighbour positives": {"pretraining.positives_per_anchor": 0},
    "frozen random encoder": {"pretraining.epochs": 0, "gcpal.train_encoder": False},
    "encoder trained from scratch": {"pretraining.epochs": 0, "gcpal.train_encoder": True},
}


def _comparison(detectors: Sequence[str]) -> list[Variant]:
    return [Variant(d, d, f, panel=f.upper()) for f, d in product(_FEATURE_SETS, detectors)]


def _gcpal_with(changes: dict[str, dict[str, Any]]) -> list[Variant]:
    return [
        Variant(name, features=features, changes=changes[name], panel=features.upper())
        for features, name in product(_FEATURE_SETS, changes)
    ]


def _encoders(_: Sequence[str]) -> list[Variant]:
    kinds = ("gin", "gcn", "gat", "graphsage")
    return _gcpal_with({kind: {"pretraining.encoder": kind} for kind in kinds})


def _knn_features(_: Sequence[str]) -> list[Variant]:
    return [
        Variant(
            f"KNN from {knn.upper()}",
            features=own,
            knn_features=knn,
            panel=f"trained on {own.upper()}",
        )
        for own, knn in product(_FEATURE_SETS, repeat=2)
    ]


def _one_at_a_time(detector: str, fixed: dict[str, Any]) -> list[Variant]:
    return [
        Variant("", detector, changes=fixed | {name: value}, panel=name, x=str(value))
        for name, values in RANGES[detector].items()
        if name not in (_EDGE_DROP, _FEATURE_DROP)
        for value in values
    ]


def _sensitivity(_: Sequence[str]) -> list[Variant]:
    return _one_at_a_time("gcpal", {}) + [
        Variant(
            f"feature_drop {features}",
            changes={_EDGE_DROP: edges, _FEATURE_DROP: features},
            panel=_EDGE_DROP,
            x=str(edges),
        )
        for features, edges in product(_DROP_RATES, repeat=2)
    ]


def _robustness(detectors: Sequence[str]) -> list[Variant]:
    kinds = {"noisy edges": (1, 0), "noisy features": (0, 1), "noisy edges and features": (1, 1)}
    return [
        Variant(
            detector,
            detector,
            noise=Noise(edges * share, features * share) if share else None,
            panel=panel,
            x=f"{share:.0%}",
        )
        for panel, (edges, features) in kinds.items()
        for share, detector in product((0, 0.05, 0.1, 0.15, 0.2), detectors)
    ]


def _protocols(detectors: Sequence[str]) -> list[Variant]:
    return [
        Variant(name, name, changes={"split.protocol": protocol}, panel="protocol", x=protocol)
        for protocol, name in product(("random", "temporal"), detectors)
    ]


def _searched(detectors: Sequence[str]) -> list[Variant]:
    return [Variant("present settings", name, panel=name) for name in detectors if name in RANGES]


_STUDIES = [
    Study(
        "comparison",
        "Every method on LF and AF at each label ratio, with confusion matrices.",
        _comparison,
        detectors=tuple(name for name in DETECTORS if name != ENSEMBLE),
        by_ratio=True,
        grids=("LF", "AF"),
        has_published=True,
        has_confusion=True,
    ),
    Study(
        "ablation",
        "GCPAL without each of its losses, without neighbour positives, and without pretraining.",
        lambda _: _gcpal_with(_ABLATIONS),
        by_ratio=True,
    ),
    Study("encoders", "GCPAL on GIN, GCN, GAT and GraphSAGE.", _encoders, by_ratio=True),
    Study(
        "knn_features",
        "GCPAL's KNN graph from LF or AF, against training on LF or AF.",
        _knn_features,
        by_ratio=True,
    ),
    Study(
        "sensitivity",
        "GCPAL by lambda, temperature, k, batch size, and edge and feature drop rates.",
        _sensitivity,
        grids=(_EDGE_DROP,),
    ),
    Study(
        "robustness",
        "Detection with 5 to 20% of noisy edges, noisy features, or both.",
        _robustness,
        detectors=("gcpal", "inspection_l", "gin"),
    ),
    Study(
        "depth",
        "The Transformer with 1 to 6 layers, and by the weight of its graph loss.",
        lambda _: _one_at_a_time("transformer", _TRAINED_ATTENTION),
        metrics=("f1", "roc_auc", "accuracy"),
    ),
    Study(
        "high_risk",
        "The Transformer's top accounts: their scores over time, and the attention behind them.",
        lambda _: [Variant("transformer", "transformer", changes=_TRAINED_ATTENTION)],
        procedure="high_risk.high_risk",
    ),
    Study(
        "protocols",
        "The dataset's detectors under the random and the temporal protocol.",
        _protocols,
        has_published=True,
    ),
    Study(
        "tune",
        "Optuna over the papers' ranges, on validation only. It ends in settings for aml.yaml.",
        _searched,
        detectors=tuple(RANGES),
        reads_test=False,
        procedure="tuning.tune",
    ),
]
STUDIES = {study.name: study for study in _STUDIES}


def find_study(name: str) -> Study:
    if name not in STUDIES:
        raise UserError(f"There is no study {name!r}.{suggest(name, STUDIES)}")
    return STUDIES[name]
