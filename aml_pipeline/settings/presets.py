"""Layers of defaults. The settings file and `--set` override them."""

from typing import Any

from aml_pipeline.settings.baselines import Gae, Supervised
from aml_pipeline.settings.registry import SECTIONS

PAPER_RATIOS, AMLWORLD_RATIOS = [0.01, 0.02, 0.05, 0.1, 0.2], [0.4, 0.6]
_EVERY_LABEL = {"cases_per_epoch": 10**9, "licit_per_illicit": 10**6}
_UNTIL_NO_GAIN = {"epochs": 300, "patience": 50, "learning_rate": 0.002}
_PAPER_CLASSIFIER = _EVERY_LABEL | _UNTIL_NO_GAIN | {"input_dropout": 0.2}
_QUICK_TRAINING = {"epochs": 15, "cases_per_epoch": 2048}
_QUICK_PRETRAINING = {"epochs": 3, "width": 32, "anchors_per_epoch": 2048}
_QUICK_FOREST = {"trees": 30, "max_licit": 10_000}
_PAPER_PRETRAINING = {
    "scaling": "standard",
    "width": 128,
    "epochs": 100,
    "anchors_per_epoch": 10**9,
}


def _every(options: type, values: dict[str, Any]) -> dict[str, Any]:
    """The same values for each detector whose section is such `options`."""
    return {name: values for name, section in SECTIONS.items() if issubclass(section, options)}


PRESETS: dict[str, dict[str, Any]] = {
    "quick": {
        "knn": {"max_cases": 20_000},
        "study": {"seed_count": 2, "trials": 6, "pretrain_per_seed": False},
        "pretraining": _QUICK_PRETRAINING,
        "gcpal": _QUICK_TRAINING,
        "transformer": {
            "epochs": 6,
            "cases_per_epoch": 1024,
            "layers": 1,
            "width": 32,
            "length": 8,
        },
        "gbdt": {"trees": 150, "fixed_trees": 80, "learning_rate": 0.1, "max_licit": 50_000},
        "random_forest": _QUICK_FOREST,
        "logistic_regression": {"max_licit": 10_000},
        "inspection_l": {"pretraining": _QUICK_PRETRAINING, "forest": _QUICK_FOREST},
        **_every(Supervised, _QUICK_TRAINING | {"width": 32}),
        **_every(Gae, {"pretraining": _QUICK_PRETRAINING, "classifier": _QUICK_TRAINING}),
    },
    "default": {},
    "paper": {
        "seeds": [0, 1, 2, 3, 4],
        "label_ratios": PAPER_RATIOS,
        "split": {"ratio_counts": "training"},
        "evaluation": {"refit": False},
        "knn": {"k": 15, "similarity": "dot"},
        "pretraining": _PAPER_PRETRAINING | {"encoder": "gin", "random_view_weight": 0.3},
        "gcpal": _PAPER_CLASSIFIER,
        "transformer": _PAPER_CLASSIFIER
        | {"scaling": "standard", "layers": 4, "width": 128, "pooling": "mean"}
        | {"case_features": False, "train_encoder_from": 0},
        "logistic_regression": {"scaling": "standard"},
        "inspection_l": {"pretraining": _PAPER_PRETRAINING},
        **_every(Supervised, _EVERY_LABEL | _UNTIL_NO_GAIN | {"scaling": "standard", "width": 128}),
        **_every(Gae, {"pretraining": _PAPER_PRETRAINING, "classifier": _PAPER_CLASSIFIER}),
    },
}

# Where a preset differs by format.
FORMAT_PRESETS: dict[tuple[str, str], dict[str, Any]] = {
    ("paper", "elliptic"): {"pretraining": {"random_view_weight": 0.1}},
    ("paper", "amlworld"): {"label_ratios": AMLWORLD_RATIOS},
}

# A ledger's features each say one thing, such as that a pair is new, so dropping them costs more.
_LEDGER_CLASSIFIER = {"learning_rate": 0.01, "input_dropout": 0.05}
LEDGER_DEFAULTS: dict[str, Any] = {
    "detectors": ["gbdt", "stacked_gbdt", "random_forest", "gcpal", "transformer", "ensemble"],
    "gcpal": _LEDGER_CLASSIFIER,
    "transformer": _LEDGER_CLASSIFIER | {"learning_rate": 0.005, "epochs": 25, "patience": 5},
    **{f"{name}.classifier": _LEDGER_CLASSIFIER for name in _every(Gae, {})},
    **{f"{name}.learning_rate": 0.005 for name in _every(Supervised, {})},
    # Ledgers run to millions of cases, and scoring holds one embedding for each.
    "pretraining": {"width": 64},
    **{name: {"width": 64} for name in ("gcn", "gat", "graphsage", "gin", "skip_gcn")},
    **{name: {"pretraining": {"width": 64}} for name in ("inspection_l", "gae", "graphmae")},
}
FORMAT_DEFAULTS: dict[str, dict[str, Any]] = {
    "elliptic": {"label_ratios": [0.01, 0.1, 1.0], "pretraining": {"random_view_weight": 0.1}},
}
