"""Layers of defaults. The settings file and `--set` override them."""

from typing import Any

_EVERY_LABEL = {"cases_per_epoch": 10**9, "licit_per_illicit": 10**6}
_UNTIL_NO_GAIN = {"epochs": 300, "patience": 50}

PRESETS: dict[str, dict[str, Any]] = {
    "quick": {
        "knn": {"max_cases": 20_000},
        "pretraining": {"epochs": 3, "width": 32, "anchors_per_epoch": 2048},
        "gcpal": {"epochs": 15, "cases_per_epoch": 2048},
        "transformer": {
            "epochs": 6,
            "cases_per_epoch": 1024,
            "layers": 1,
            "width": 32,
            "length": 8,
        },
        "gbdt": {"trees": 150, "fixed_trees": 80, "learning_rate": 0.1, "max_licit": 50_000},
        "random_forest": {"trees": 30, "max_licit": 10_000},
    },
    "default": {},
    "paper": {
        "seeds": [0, 1, 2, 3, 4],
        "evaluation": {"refit": False},
        "knn": {"k": 15, "similarity": "dot"},
        "pretraining": {
            "scaling": "standard",
            "width": 128,
            "epochs": 100,
            "anchors_per_epoch": 10**9,
        },
        "gcpal": _EVERY_LABEL | _UNTIL_NO_GAIN,
        "transformer": _EVERY_LABEL
        | _UNTIL_NO_GAIN
        | {"scaling": "standard", "pooling": "mean", "case_features": False},
    },
}

# Ledgers run to millions of cases, and scoring holds one embedding for each.
LEDGER_DEFAULTS: dict[str, Any] = {"pretraining": {"width": 64}}
FORMAT_DEFAULTS: dict[str, dict[str, Any]] = {
    "elliptic": {"label_ratios": [0.01, 0.1, 1.0], "pretraining": {"random_view_weight": 0.1}},
}
