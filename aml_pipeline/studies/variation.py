"""A run with other settings, which shares the first one's services and outputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from aml_pipeline.engine.outputs import Output, Store, Summary
from aml_pipeline.engine.run import Run
from aml_pipeline.settings.layers import merge
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.settings.registry import DETECTORS
from aml_pipeline.tracking.tracker import Tracker


@dataclass(frozen=True)
class SharedStore(Store):
    """Gives every variant the same `Output`, so that its files are hashed once, not once each."""

    known: dict[tuple[str, str], Output] = field(default_factory=dict)

    def find(self, asset: str, fingerprint: str) -> Output | None:
        return self.known.get((asset, fingerprint)) or super().find(asset, fingerprint)

    def ensure(self, asset: str, fingerprint: str, build: Callable[[Path], Summary]) -> Output:
        self.known[asset, fingerprint] = super().ensure(asset, fingerprint, build)
        return self.known[asset, fingerprint]


def vary(run: Run, changes: Mapping[str, Any]) -> Run:
    values = merge([run.settings.model_dump(exclude={"source"}), changes])
    settings = Settings(source=run.settings.source, **values)
    varied = replace(run, settings=settings, outputs={}, _remembered={})
    varied.store, varied.executor = run.store, run.executor
    varied.remember("tracker", lambda: Tracker.of(run))
    return varied


def pretraining_seeds(settings: Settings, seed: int) -> dict[str, int]:
    """The changes that give a seed its own encoders."""
    if not settings.study.pretrain_per_seed:
        return {}
    own = [name for name, kind in DETECTORS.items() if kind.pretrains]
    changes = {f"{n}.pretraining.seed": settings.options(n).pretraining.seed + seed for n in own}
    return changes | {"pretraining.seed": settings.pretraining.seed + seed}
