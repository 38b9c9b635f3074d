"""The peers' test predictions, from the same split and the same labels as ours."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from aml_pipeline.cases.build import CaseData
from aml_pipeline.cases.ledger import EXTERNAL
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.settings.clock import SECOND
from aml_pipeline.sources.tables import ATTRIBUTE
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.cells import DetectorCell
from aml_pipeline.training.features import Features
from aml_pipeline.training.split import SplitCases
from benchmarks.detection.runs import Setup, build, cell_predictions, predictions

_GFP_DAYS = 14  # the best of 1, 7, 14 and 28 on AMLGentex's validation days


@dataclass(frozen=True)
class _PeerCell(DetectorCell):
    """LightGBM on the peer's features, with our sampling, settings, stopping, refit and cut."""

    features: Callable[[CaseData], np.ndarray]

    @property
    def fingerprint(self) -> str:
        """A step's own would look for this file within the package."""
        ours = DetectorCell(self.run, self.detector, self.feature_set, self.ratio, self.seed)
        return value_digest([ours.fingerprint, self.features.__name__])[:32]

    def load_slice(self) -> Slice:
        run = self.run
        values = run.remember(self.features, lambda: self.features(CaseTable(run).data()))
        names = tuple(map(str, range(values.shape[1])))
        return replace(super().load_slice(), features=values, feature_names=names)


def boosted_predictions(
    scratch: Path,
    seeds: int,
    setup: Setup,
    features: Callable[[CaseData], np.ndarray],
    ratio: float,
) -> pl.DataFrame:
    run = setup.start(scratch, seeds)
    build(run, "features_af")
    cells = (_PeerCell(run, "gbdt", "af", ratio, seed, features) for seed in range(seeds))
    return pl.concat(map(cell_predictions, cells))


def forest_predictions(scratch: Path, seeds: int, setup: Setup, ratio: float) -> pl.DataFrame:
    """scikit-learn's defaults on a graph's given features, with all of the budget, cut at 0.5."""
    from sklearn.ensemble import RandomForestClassifier

    run, found = setup.start(scratch, seeds), []
    build(run, "features_af")
    features = Features(run, "af").load().features
    for seed in range(seeds):
        known = SplitCases(run).budget(ratio, seed).everything
        forest = RandomForestClassifier(random_state=seed).fit(features[known.rows], known.labels)
        found.append(predictions(run, seed, forest.predict_proba(features)[:, 1], 0.5))
    return pl.concat(found)


def _payments(data: CaseData) -> pd.DataFrame:
    ledger = data.ledger
    parties = {"sender": ledger.sender, "receiver": ledger.receiver}
    amounts = ledger.payments["amount"].to_numpy()
    return pd.DataFrame(parties | {"seconds": ledger.time // SECOND, "amount": amounts})


def gfp_features(data: CaseData, days: int = _GFP_DAYS) -> np.ndarray:
    """A batch is a timestamp, so that GFP sees what we see: all of it, and nothing later."""
    from benchmarks.peers import gfp

    payments = _payments(data)
    graph = gfp.graph_features(payments, [EXTERNAL], 1, days * gfp.DAY, by_timestamp=True)
    kinds = data.ledger.payments.select(pl.selectors.starts_with(ATTRIBUTE).rank("dense"))
    return np.column_stack([payments["amount"], kinds.to_numpy(), graph]).astype(np.float32)


def account_aggregates(data: CaseData) -> np.ndarray:
    payments, sides = _payments(data), []
    for own, other in (("sender", "receiver"), ("receiver", "sender")):
        how = {
            "amount": ["count", "sum", "mean", "median", "std", "min", "max", "nunique"],
            "seconds": ["std", "min", "max", "nunique"],
            other: ["nunique"],
        }
        sides.append(payments.groupby(own).agg(how).reindex(data.cases.table["account_code"]))
    return np.hstack(sides).astype(np.float32)
