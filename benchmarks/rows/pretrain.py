"""GCPAL's pretraining on Elliptic's graph, with default settings, against plain PyG.

Both sides take the same steps from the same weights: those of one default epoch, after one to warm
up. Ours also draws its positives in that time. Before that, each gives the loss of one batch with
nothing dropped, and the two must agree. It runs on CUDA where there is a device.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from aml_pipeline.detectors.gcpal.encoder import Encoder
from aml_pipeline.detectors.gcpal.objective import AnchorBatch, Objective, positive_graph
from aml_pipeline.detectors.gcpal.pretraining import Pretrained, Pretrainer
from aml_pipeline.settings.detectors import Pretraining
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.scaling import Scaler
from aml_pipeline.tensors.slices import Slice
from benchmarks import neural
from benchmarks.harness import Facts, Row, Trial, require
from benchmarks.neural import DEVICE

_OPTIONS = Pretraining(precision=neural.PRECISION)
_UNDROPPED = replace(_OPTIONS, edge_drop=0, feature_drop=0, precision="float32")
_STEPS = _OPTIONS.anchors_per_epoch // _OPTIONS.batch_size


def prepare(folder: Path, size: int) -> None:
    """A smaller size takes the first time steps that hold so many nodes."""
    from aml_pipeline.engine.arrays import write_graph
    from aml_pipeline.knn.graph import knn_graph
    from aml_pipeline.settings.pipeline import KnnSettings
    from benchmarks.inputs import full_size_elliptic

    neural.write_cases(folder, full_size_elliptic)
    knn = knn_graph(_cases(folder, size), _OPTIONS.scaling, KnnSettings())[0]
    write_graph(folder / "knn", knn)


def _cases(folder: Path, size: int) -> Slice:
    data = replace(neural.read_cases(folder), sequences=None)
    assert data.times is not None
    return data.head(int(np.searchsorted(data.times, data.times[:size][-1], "right")))


def _inputs(trial: Trial) -> tuple[Slice, Csr, Scaler, Tensor]:
    """The last is each step's anchors, from the warm-up on."""
    from aml_pipeline.engine.arrays import map_graph

    data, rng = _cases(trial.folder, trial.size), np.random.default_rng(0)
    anchors = [rng.choice(len(data), _OPTIONS.batch_size, False) for _ in range(_STEPS + 1)]
    scaler = Scaler.fit(data.features, _OPTIONS.scaling)
    return data, map_graph(trial.folder / "knn"), scaler, torch.tensor(np.array(anchors))


def _encoder(data: Slice) -> Encoder:
    torch.manual_seed(0)
    return Encoder(len(data.feature_names), _OPTIONS)


def ours(trial: Trial) -> Facts:
    data, knn, scaler, anchors = _inputs(trial)
    trainer = Pretrainer(
        Pretrained(_encoder(data), scaler, data.feature_names, _OPTIONS), data, knn, DEVICE
    )

    def step(number: int) -> Tensor:
        drawn = anchors[number].to(DEVICE)
        batch = AnchorBatch.around(drawn, trainer.positives, _OPTIONS.positives_per_anchor, number)
        return trainer.step(batch, [2 * number, 2 * number + 1])

    trainer.options = _UNDROPPED
    first = float(step(0))
    trainer.options = _OPTIONS
    step(0)
    with neural.timed(trial):
        losses = [step(number) for number in range(1, _STEPS + 1)]
    return {"first_loss": first, "mean_loss": float(torch.stack(losses).mean())}


def peer(trial: Trial) -> Facts:
    from benchmarks.peers.pyg_gcpal import Gcpal

    data, knn, scaler, anchors = _inputs(trial)
    model, start = Gcpal(len(data.feature_names), _OPTIONS), Objective(_encoder(data), _OPTIONS)
    for its, our in zip(model.parameters(), start.parameters(), strict=True):
        its.data.copy_(our)
    optimiser = torch.optim.Adam(model.to(DEVICE).parameters(), _OPTIONS.learning_rate, fused=True)
    features = torch.tensor(scaler.transform(data.features), device=DEVICE).float()
    graphs = [
        torch.tensor(np.stack([graph.indices, graph.owners()]), device=DEVICE).long()
        for graph in (data.edges, knn)
    ]
    positives, batches = Graph.of(positive_graph(data.edges, knn)), []
    for number, drawn in enumerate(anchors):
        batch = AnchorBatch.around(drawn, positives, _OPTIONS.positives_per_anchor, number)
        mask = torch.zeros(len(drawn), len(batch.cases), dtype=torch.bool)
        mask[*batch.positives] = True
        batches.append((batch.cases.to(DEVICE), mask.to(DEVICE)))

    def descend(loss: Tensor) -> Tensor:
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.detach()

    def step(number: int) -> Tensor:
        with neural.precision():
            loss = model(features, *graphs, *batches[number])
        return descend(loss)

    model.options = _UNDROPPED
    first = float(descend(model(features, *graphs, *batches[0])))
    model.options = _OPTIONS
    step(0)
    with neural.timed(trial):
        losses = [step(number) for number in range(1, _STEPS + 1)]
    return {"first_loss": first, "mean_loss": float(torch.stack(losses).mean())}


def check(folder: Path, ours: Facts, peer: Facts) -> Facts:
    first, mean = (abs(ours[name] - peer[name]) for name in ("first_loss", "mean_loss"))
    require(first < 1e-3, f"the losses of one batch differ by {first}")
    require(mean < 0.04, f"the sides learnt differently: their mean losses differ by {mean}")
    return neural.place() | {"first loss differs by": first, "mean loss by": mean}


BENCHMARK = Row(
    work=f"{_STEPS} steps of GCPAL's pretraining",
    peer_name="PyG on k_hop_subgraph batches",
    target=5 if DEVICE == "cuda" else 20,
    size=203_769,
    prepare=prepare,
    ours=ours,
    peer=peer,
    check=check,
)
