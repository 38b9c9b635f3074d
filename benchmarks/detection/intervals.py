"""Means over seeds, with 95% intervals from resampling groups of test cases."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import polars as pl

from aml_pipeline.evaluation.bootstrap import bootstrap_average_precision
from aml_pipeline.evaluation.metrics import labelled_figures
from benchmarks.harness import Facts, require

Metric = Literal["average_precision", "f1"]
_SAMPLES = 1000


def by_seed(predictions: pl.DataFrame, metric: str) -> list[float]:
    return [labelled_figures(part)[metric] for part in predictions.partition_by("seed")]


def compare(ours: pl.DataFrame, peer: pl.DataFrame, metric: Metric) -> Facts:
    """Both sides and all seeds get the same draws, so the difference is paired."""
    tested = ["seed", "row", "label"]
    require(ours[tested].equals(peer[tested]), "the sides were tested on different cases")
    resample = _f1_samples if metric == "f1" else _average_precision_samples
    samples = resample([ours, peer])
    our_figures, its_figures = (
        _figures(side, metric, drawn) for side, drawn in zip((ours, peer), samples, strict=True)
    )
    gain = our_figures["mean"] - its_figures["mean"]
    return {
        "ours": our_figures,
        "peer": its_figures,
        "gain": {"mean": gain, "interval": _interval(samples[0] - samples[1])},
        "ratio": (1 - its_figures["mean"]) / max(1 - our_figures["mean"], 1e-9),
    }


def in_words(figures: Facts) -> str:
    low, high = figures["interval"]
    return f"{figures['mean']:.3f} ({low:.3f} to {high:.3f})"


def _figures(predictions: pl.DataFrame, metric: Metric, samples: np.ndarray) -> Facts:
    seeds = by_seed(predictions, metric)
    others = {name: np.mean(by_seed(predictions, name)) for name in ("average_precision", "f1")}
    return {"mean": np.mean(seeds), "interval": _interval(samples), "seeds": seeds} | others


def _interval(samples: np.ndarray) -> list[float]:
    return np.quantile(samples, [0.025, 0.975]).tolist()


def _average_precision_samples(sides: Sequence[pl.DataFrame]) -> np.ndarray:
    """[sides, samples]. Every seed must have the same test, as under the temporal protocol."""
    parts = [part for side in sides for part in side.partition_by("seed")]
    require(all(part["row"].equals(parts[0]["row"]) for part in parts), "seeds' tests differ")
    labels, groups = (parts[0][name].to_numpy() for name in ("label", "group"))
    samples = bootstrap_average_precision(labels, groups, [p["score"].to_numpy() for p in parts])
    return samples.reshape(len(sides), -1, samples.shape[1]).mean(axis=1)


def _f1_samples(sides: Sequence[pl.DataFrame]) -> np.ndarray:
    """[sides, samples]."""
    names = np.unique(sides[0]["group"].to_numpy())
    odds = np.full(len(names), 1 / len(names))
    draws = np.random.default_rng(0).multinomial(len(names), odds, _SAMPLES).astype(np.float32)

    def f1(part: pl.DataFrame) -> np.ndarray:
        groups = np.searchsorted(names, part["group"].to_numpy())
        labels, flagged = part["label"].to_numpy(), part["flagged"].to_numpy()
        caught, either = (
            draws @ np.bincount(groups, weights, len(names)).astype(np.float32)
            for weights in (labels * flagged, labels + flagged)
        )
        return 2 * caught / np.maximum(either, 1)

    return np.array([np.mean([f1(part) for part in s.partition_by("seed")], 0) for s in sides])
