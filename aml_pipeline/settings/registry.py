"""The detectors by name. An entry here gives one its settings, its assets and its manual."""

import importlib
from dataclasses import dataclass
from typing import Any, Literal

from aml_pipeline.settings import baselines, detectors


@dataclass(frozen=True)
class DetectorKind:
    implementation: str  # module and class within `detectors`, imported only when it is used
    description: str
    # A dataclass, which becomes the section under the detector's name, or the name of the detector
    # whose section it shares.
    options: type | str | None = None
    feature_sets: tuple[Literal["lf", "af"], ...] = ("af",)
    neural: bool = True
    needs_encoder: bool = False  # GCPAL's
    needs_sequences: bool = False
    # Its class's `pretrain` runs once for all ratios and seeds, on its options' `pretraining`.
    pretrains: bool = False

    @property
    def module(self) -> str:
        return f"aml_pipeline.detectors.{self.implementation.rpartition('.')[0]}"

    def load_class(self) -> Any:
        return getattr(importlib.import_module(self.module), self.implementation.rpartition(".")[2])


DETECTORS = {
    "gcpal": DetectorKind(
        "gcpal.detector.GcpalDetector",
        "A classifier on the pretrained embedding and the features.",
        detectors.Gcpal,
        feature_sets=("lf", "af"),
        needs_encoder=True,
    ),
    "transformer": DetectorKind(
        "transformer.detector.TransformerDetector",
        "A Transformer over each case's sequence, with a graph loss.",
        detectors.Transformer,
        needs_sequences=True,
    ),
    "ensemble": DetectorKind(
        "ensemble.Ensemble", "A weighted mean of the other detectors.", neural=False
    ),
    "gbdt": DetectorKind(
        "trees.gbdt.GbdtDetector", "Boosted trees (LightGBM).", detectors.Gbdt, neural=False
    ),
    "stacked_gbdt": DetectorKind(
        "trees.stacked.detector.StackedGbdt",
        "Boosted trees that also read first scores of a case's neighbours and sequence.",
        "gbdt",
        neural=False,
        needs_sequences=True,
    ),
    "random_forest": DetectorKind(
        "trees.random_forest.RandomForestDetector",
        "A random forest.",
        detectors.RandomForest,
        neural=False,
    ),
    "logistic_regression": DetectorKind(
        "baselines.logistic_regression.LogisticRegressionDetector",
        "Logistic regression.",
        baselines.LogisticRegression,
        neural=False,
    ),
    "mlp": DetectorKind("baselines.mlp.Mlp", "A multilayer perceptron.", baselines.Supervised),
    "gcn": DetectorKind(
        "baselines.convolutions.Gcn", "A graph convolutional network.", baselines.Supervised
    ),
    "gat": DetectorKind(
        "baselines.convolutions.Gat", "A graph attention network.", baselines.Supervised
    ),
    "graphsage": DetectorKind(
        "baselines.convolutions.GraphSage", "GraphSAGE with mean aggregation.", baselines.Supervised
    ),
    "gin": DetectorKind(
        "baselines.convolutions.Gin", "A graph isomorphism network.", baselines.Supervised
    ),
    "skip_gcn": DetectorKind(
        "baselines.convolutions.SkipGcn",
        "A GCN with a skip connection from the features to the output.",
        baselines.Supervised,
    ),
    "evolve_gcn": DetectorKind(
        "baselines.evolve_gcn.EvolveGcnDetector",
        "A GCN whose weights a GRU changes from one time step to the next.",
        baselines.EvolveGcn,
    ),
    "ocgtl": DetectorKind(
        "baselines.ocgtl.OcgtlDetector",
        "One-class graph transformation learning on each case's neighbourhood.",
        baselines.Ocgtl,
    ),
    "inspection_l": DetectorKind(
        "baselines.inspection_l.InspectionLDetector",
        "A random forest on the features and a Deep Graph Infomax embedding.",
        baselines.InspectionL,
        pretrains=True,
    ),
    "gae": DetectorKind(
        "baselines.autoencoders.GaeDetector",
        "A classifier on the features and an embedding that reconstructs edges.",
        baselines.Gae,
        pretrains=True,
    ),
    "graphmae": DetectorKind(
        "baselines.autoencoders.GraphMaeDetector",
        "A classifier on the features and an embedding that reconstructs masked features.",
        baselines.GraphMae,
        pretrains=True,
    ),
    "plain_transformer": DetectorKind(
        "baselines.plain_transformer.PlainTransformer",
        "The Transformer without its graph convolution and graph loss.",
        "transformer",
        needs_sequences=True,
    ),
}
SECTIONS = {
    name: kind.options for name, kind in DETECTORS.items() if isinstance(kind.options, type)
}


def section_of(detector: str) -> str:
    """The name of the section that holds a detector's options."""
    options = DETECTORS[detector].options
    return options if isinstance(options, str) else detector
