"""What a study is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from aml_pipeline.settings.pipeline import FeatureSet


@dataclass(frozen=True)
class Noise:
    edges: float = 0.0  # random edges added, as a share of the real ones
    features: float = 0.0  # the share of feature values replaced


@dataclass(frozen=True, eq=False)
class Variant:
    """One way to train one detector. It has a cell for each label ratio and seed."""

    series: str  # its line in a chart
    detector: str = "gcpal"
    features: FeatureSet = "af"
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the settings, by dotted name
    knn_features: FeatureSet | None = None  # where they differ from `features`
    noise: Noise | None = None
    panel: str = ""  # its chart
    x: str | None = None  # its place along the chart; by default, the label ratio

    @property
    def name(self) -> str:
        place = self.panel if self.x is None else f"{self.panel} {self.x}"
        return ", ".join(filter(None, [self.series, place]))


@dataclass(frozen=True)
class Study:
    name: str
    description: str
    variants: Callable[[Sequence[str]], list[Variant]]  # given the detectors
    detectors: tuple[str, ...] = ()  # unless `--set detectors` names others; by default, aml.yaml's
    by_ratio: bool = False  # at each of the papers' label ratios, not at the dataset's largest
    metrics: tuple[str, ...] = ("f1", "average_precision")  # those that are charted
    grids: tuple[str, ...] = ()  # the panels that are drawn as heat maps
    has_published: bool = False
    has_confusion: bool = False
    reads_test: bool = True
    procedure: str = "sweeps.sweep"  # module and function within `studies`
