"""The detectors' settings.

They are plain dataclasses so that a neural detector runs on a host without pydantic, which still
validates them when it reads the settings file.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

Scaling = Literal["quantile", "standard", "none"]
Precision = Literal["auto", "float32", "bfloat16"]
EncoderKind = Literal["gin", "gcn", "gat", "graphsage"]


def setting(default: Any, description: str, **bounds: float) -> Any:
    return field(default=default, metadata={"description": description, **bounds})


_PRECISION = "Of training; `auto` is bfloat16 where the hardware has it. Scoring is in float32."


class Options:
    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}


@dataclass(frozen=True)
class Training(Options):
    """How a neural classifier learns from labels."""

    epochs: int = setting(40, "Passes over the labels; all of them when none are held out.", ge=1)
    patience: int = setting(8, "Epochs without a better validation score before stopping.", ge=1)
    cases_per_epoch: int = setting(4096, "Most labelled cases drawn for one epoch.", ge=16)
    licit_per_illicit: int = setting(15, "Most licit cases drawn per illicit one.", ge=1)
    hard_share: float = setting(
        0.8, "Of plentiful licit cases, the share drawn by how illicit they look.", ge=0, lt=1
    )
    batch_size: int = setting(256, "Cases per step; smaller for small budgets.", ge=1)
    learning_rate: float = setting(0.002, "AdamW's peak learning rate.", gt=0)
    weight_decay: float = setting(0.01, "AdamW's weight decay.", ge=0)
    dropout: float = setting(0.2, "Dropout after a hidden layer.", ge=0, lt=1)
    precision: Precision = setting("auto", _PRECISION)


@dataclass(frozen=True)
class Pretraining(Options):
    """GCPAL's encoder and its contrastive pretraining."""

    scaling: Scaling = setting("quantile", "How features are scaled, for the KNN graph too.")
    encoder: EncoderKind = setting("gin", "The graph layer.")
    layers: int = setting(2, "Graph layers, which is how many hops a case sees.", ge=1, le=4)
    width: int = setting(128, "The size of an embedding.", ge=4, multiple_of=4)
    epochs: int = setting(30, "Epochs of pretraining; 0 leaves the encoder random.", ge=0)
    anchors_per_epoch: int = setting(8192, "Most anchors drawn for one epoch.", ge=2)
    batch_size: int = setting(512, "Anchors per step.", ge=2)
    positives_per_anchor: int = setting(
        1, "Neighbours that join the batch with each anchor; 0 leaves only the node itself.", ge=0
    )
    edge_drop: float = setting(0.3, "Alpha: the share of edges that a view drops.", ge=0, lt=1)
    feature_drop: float = setting(0.1, "Beta: the share of nodes that a view blanks.", ge=0, lt=1)
    temperature: float = setting(0.5, "Tau of the contrastive loss.", ge=0.03)
    random_view_weight: float = setting(
        0.3, "Lambda: the weight of the two random views' loss; the rest is the KNN's.", ge=0, le=1
    )
    learning_rate: float = setting(0.001, "Adam's learning rate.", gt=0)
    precision: Precision = setting("auto", _PRECISION)
    seed: int = setting(0, "Seeds the one encoder that all label ratios and seeds share.", ge=0)


@dataclass(frozen=True)
class Gcpal(Training):
    """GCPAL's classifier on [H || X]."""

    hidden: int = setting(128, "The classifier's hidden width.", ge=1)
    input_dropout: float = setting(0.2, "Dropout on the classifier's input.", ge=0, lt=1)
    train_encoder: bool = setting(False, "Train the pretrained encoder on the labels too.")


@dataclass(frozen=True)
class Transformer(Training):
    """The Transformer with a graph loss."""

    scaling: Scaling = setting("quantile", "How features and tokens are scaled.")
    layers: int = setting(4, "Encoder layers.", ge=1)
    width: int = setting(64, "The size of a token's embedding.", ge=4)
    heads: int = setting(4, "Attention heads; they must divide the width.", ge=1)
    length: int = setting(16, "Most tokens in a case's sequence.", ge=1, le=512)
    pooling: Literal["mean", "mean_and_last"] = setting(
        "mean_and_last", "The paper's mean over tokens, alone or plus the latest token."
    )
    case_features: bool = setting(True, "Give the classifier the case's own features too.")
    input_dropout: float = setting(0.2, "Dropout on the classifier's input.", ge=0, lt=1)
    train_encoder_from: int = setting(
        50, "With fewer illicit labels, the encoder keeps its random weights.", ge=0
    )
    graph_loss: Literal["smoothing", "contrastive"] = setting("smoothing", "The graph term.")
    graph_weight: float = setting(0.05, "Lambda: the weight of the graph term.", ge=0)
    neighbours: int = setting(2, "Neighbours drawn for each case while training.", ge=1)

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide width ({self.width})")


@dataclass(frozen=True)
class Gbdt(Options):
    """LightGBM. Leaf sizes shrink with the label budget."""

    trees: int = setting(1000, "Most trees when validation labels decide where to stop.", ge=1)
    fixed_trees: int = setting(300, "Trees when no labels are held out.", ge=1)
    patience: int = setting(100, "Trees without a better validation score before stopping.", ge=1)
    learning_rate: float = setting(0.04, "Shrinkage.", gt=0)
    leaves: int = setting(31, "Most leaves in a tree.", ge=2)
    feature_share: float = setting(0.3, "The share of features that a split may use.", gt=0, le=1)
    max_licit: int = setting(1_000_000, "Most licit cases drawn at random.", ge=100)
    hard_licit: int = setting(
        40_000, "Most of those kept for fitting, chiefly ones that look illicit.", ge=100
    )


@dataclass(frozen=True)
class RandomForest(Options):
    """scikit-learn's random forest."""

    trees: int = setting(100, "Trees.", ge=1)
    max_licit: int = setting(40_000, "Most licit cases drawn for fitting.", ge=100)
