"""The public sets, as entries of aml.yaml."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.inputs import PUBLIC_DATA

_DATA = PUBLIC_DATA.resolve()


def gentex(folder: Path) -> dict[str, Any]:
    columns = {"time": "step", "sender": "nameOrig", "receiver": "nameDest", "amount": "amount"}
    return {
        "format": "ledger",
        "path": str(_DATA / "amlgentex/payments.parquet"),
        # A typology reaches no model. Here it tells the bootstrap which payments belong together.
        "columns": columns | {"label": "isSAR", "typology": "patternID"},
        "attributes": ["type"],
        "time_unit": "day",
        "external_accounts": ["-1", "-2"],
        "split": {"protocol": "temporal", "validation_from": 60, "test_from": 80},
        "label_ratios": [0.1, 1.0],
    }


def amlsim(folder: Path) -> dict[str, Any]:
    parties = {"sender": "sourceNodeId", "receiver": "targetNodeId"}
    labels = {"id": "nodeid", "label": "isFraud", "missing": "unknown"}
    return {
        "format": "ledger",
        "path": str(_DATA / "amlsim/transactions.csv"),
        "unit": "account",
        "columns": parties | {"time": "time", "amount": "value"},
        "time_unit": "day",
        "labels": labels | {"path": str(_DATA / "amlsim/nodes.csv")},
        "split": {"protocol": "random"},
        "label_ratios": [0.01, 0.1, 0.6],
    }


def amlsim_without_artefacts(folder: Path) -> dict[str, Any]:
    """In the original, only flagged accounts repeat a row or pay under 100."""
    entry, path = amlsim(folder), folder / "transactions.csv"
    payments = pl.read_csv(entry["path"]).unique(maintain_order=True)
    amounts = np.random.default_rng(0).permutation(payments["value"].to_numpy())
    payments.with_columns(value=amounts).write_csv(path)
    return entry | {"path": str(path)}


def elliptic_step30(folder: Path) -> dict[str, Any]:
    return {
        "format": "elliptic",
        "path": str(_DATA / "elliptic_step30"),
        "split": {"protocol": "random"},
        "label_ratios": [0.05, 0.1, 0.2],
    }
