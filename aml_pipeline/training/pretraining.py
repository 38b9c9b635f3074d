"""GCPAL's two steps that use no labels: the KNN graph and the encoder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from aml_pipeline.detectors.base import Runtime
from aml_pipeline.engine.arrays import map_graph, write_graph
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.settings.pipeline import FeatureSet
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.tracking.tracked import TrackedStep
from aml_pipeline.training.features import Features

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun

_GRAPH = "knn.safetensors"
ENCODER = "encoder"


class SliceSource(Protocol):
    """The features as they are, or as a study has altered them."""

    def digest(self) -> list[str]: ...

    def load(self) -> Slice: ...

    def load_visible(self) -> Slice: ...


@dataclass(frozen=True)
class _Unlabelled(TrackedStep):
    feature_set: FeatureSet
    other_features: SliceSource | None = field(default=None, kw_only=True)

    @property
    def features(self) -> SliceSource:
        return self.other_features or Features(self.run, self.feature_set)


class KnnGraph(_Unlabelled):
    work = "cpu"

    @property
    def asset(self) -> str:
        return f"knn_graph_{self.feature_set}"

    def params(self) -> dict[str, Any]:
        settings = self.run.settings
        return {"knn": settings.knn, "pretraining.scaling": settings.pretraining.scaling}

    def inputs(self) -> dict[str, Any]:
        return self.params() | {"cases": self.features.digest()}

    def compute(self, folder: Path, reporter: Reporter) -> Summary:
        from aml_pipeline.knn.graph import knn_graph

        data, settings = self.features.load_visible(), self.run.settings
        graph, found = knn_graph(data, settings.pretraining.scaling, settings.knn)
        write_graph(folder / _GRAPH, graph)
        measured = {} if found.recall is None else {"knn_recall": found.recall}
        return {"search": found.method, "cases": len(found.indices)} | measured


@dataclass(frozen=True)
class PretrainedEncoder(_Unlabelled):
    other_graph: KnnGraph | None = field(default=None, kw_only=True)
    work = "pretraining"

    @property
    def asset(self) -> str:
        return f"gcpal_encoder_{self.feature_set}"

    @property
    def graph(self) -> KnnGraph:
        return self.other_graph or KnnGraph(self.run, self.feature_set)

    def params(self) -> dict[str, Any]:
        return {"pretraining": self.run.settings.pretraining, "knn": self.run.settings.knn}

    def inputs(self) -> dict[str, Any]:
        return self.params() | {
            "cases": self.features.digest(),
            "graph": self.graph.output().digest(_GRAPH),
        }

    def compute(self, folder: Path, reporter: Reporter) -> Summary:
        from aml_pipeline.detectors.gcpal.pretraining import pretrain

        settings = self.run.settings
        data = self.features.load_visible()
        knn = map_graph(self.graph.output().path(_GRAPH))
        device = self.run.device("pretraining")
        runtime = Runtime(device, reporter, self.run.store.checkpoint(self.asset, self.fingerprint))
        pretrain(data, knn, settings.pretraining, runtime).save(folder / ENCODER)
        return {"device": device}

    def build(self, folder: Path, reporter: Reporter | None = None) -> Summary:
        reporter = reporter or Reporter(self.run_name, self.run.log)
        summary = super().build(folder, reporter)
        last = reporter.curve[-1][1] if reporter.curve else {}
        return summary | {f"final_{name}": value for name, value in last.items()}

    def log_output(self, tracked: "TrackedRun", output: Output) -> None:
        super().log_output(tracked, output)
        for file in output.path(ENCODER).iterdir():
            tracked.log_file(file)
