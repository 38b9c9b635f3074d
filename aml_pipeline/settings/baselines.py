"""The settings of the papers' baselines."""

from dataclasses import dataclass

from aml_pipeline.settings.detectors import (
    EncoderKind,
    Gcpal,
    Options,
    Pretraining,
    RandomForest,
    Scaling,
    Training,
    setting,
)


@dataclass(frozen=True)
class Shape(Options):
    """A network's size and input."""

    scaling: Scaling = setting("quantile", "How features are scaled.")
    layers: int = setting(2, "Hidden layers; in a graph, how many hops a case sees.", ge=1, le=4)
    width: int = setting(128, "The size of a hidden layer.", ge=4, multiple_of=4)

    def encoder(self, kind: EncoderKind) -> Pretraining:
        """As the graph encoder takes it."""
        return Pretraining(scaling=self.scaling, encoder=kind, layers=self.layers, width=self.width)


@dataclass(frozen=True)
class LogisticRegression(Options):
    """scikit-learn's logistic regression."""

    scaling: Scaling = setting("quantile", "How features are scaled.")
    penalty: float = setting(1.0, "The weight of the L2 penalty, which is 1 / C.", gt=0)
    max_licit: int = setting(100_000, "Most licit cases drawn for fitting.", ge=100)


@dataclass(frozen=True)
class Supervised(Training, Shape):
    """A network that learns from the labels alone."""


@dataclass(frozen=True)
class EvolveGcn(Supervised):
    """EvolveGCN-O."""

    width: int = setting(64, "The size of a hidden layer.", ge=4, multiple_of=4)
    max_steps: int = setting(50, "Most time steps in training; more are merged evenly.", ge=2)


@dataclass(frozen=True)
class Ocgtl(Supervised):
    """One-class graph transformation learning."""

    width: int = setting(32, "The size of a hidden layer.", ge=4, multiple_of=4)
    hard_share: float = setting(0.0, "Licit cases drawn for looking illicit.", ge=0, lt=1)
    transformations: int = setting(3, "Extractors beside the reference one.", ge=2)
    temperature: float = setting(1.0, "Tau of the transformation loss.", ge=0.03)
    illicit_weight: float = setting(
        1.0, "How hard illicit labels are pushed out; 0 is the paper's one-class training.", ge=0
    )


@dataclass(frozen=True)
class SelfSupervision(Shape):
    """A baseline's encoder and its pretraining without labels."""

    epochs: int = setting(30, "Epochs of pretraining; 0 leaves the encoder random.", ge=0)
    anchors_per_epoch: int = setting(4096, "Most cases drawn for one epoch.", ge=2)
    batch_size: int = setting(512, "Cases per step.", ge=2)
    learning_rate: float = setting(0.001, "Adam's learning rate.", gt=0)
    seed: int = setting(0, "Seeds the one encoder that all label ratios and seeds share.", ge=0)


@dataclass(frozen=True)
class Masking(SelfSupervision):
    """GraphMAE's encoder and its pretraining."""

    mask_rate: float = setting(0.5, "The share of cases whose features are masked.", gt=0, lt=1)
    sharpness: float = setting(2.0, "Gamma of the scaled cosine error.", ge=1)


@dataclass(frozen=True)
class InspectionL(Options):
    """Deep Graph Infomax, then a random forest."""

    pretraining: SelfSupervision = SelfSupervision()
    forest: RandomForest = RandomForest()


@dataclass(frozen=True)
class Gae(Options):
    """A graph autoencoder, then GCPAL's classifier."""

    pretraining: SelfSupervision = SelfSupervision()
    classifier: Gcpal = Gcpal()


@dataclass(frozen=True)
class GraphMae(Gae):
    """A masked graph autoencoder, then GCPAL's classifier."""

    pretraining: Masking = Masking()
