"""Training and scoring on a simulated bank's sequences, against nn.TransformerEncoder.

Both sides have the default size, the same first weights and the same precision. Each scores the
latest half of the payments, where the two must agree, and takes two default epochs' steps on the
same payments. Scaling the features is not timed. It runs on CUDA where there is a device.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aml_pipeline.detectors.base import Runtime
from aml_pipeline.detectors.transformer.detector import TransformerDetector
from aml_pipeline.detectors.transformer.inputs import fit_scalers
from aml_pipeline.detectors.transformer.network import Network
from aml_pipeline.settings import detectors as settings
from aml_pipeline.tensors.slices import PADDING, Slice
from benchmarks import neural
from benchmarks.harness import Facts, Row, Trial, require
from benchmarks.neural import DEVICE

_OPTIONS = settings.Transformer(precision=neural.PRECISION)
_STEPS = 2 * _OPTIONS.cases_per_epoch // _OPTIONS.batch_size


def prepare(folder: Path, size: int) -> None:
    from benchmarks.inputs import bank

    def payments(home: Path) -> dict[str, Any]:
        return bank(home, size)

    neural.write_cases(folder, payments)


def _untrained(data: Slice) -> TransformerDetector:
    torch.manual_seed(0)
    width = len(data.feature_names)
    network = Network(width, width, _OPTIONS).to(DEVICE)
    return TransformerDetector(network, fit_scalers(data, _OPTIONS.scaling), data.feature_names)


def _score_and_train(
    trial: Trial,
    count: int,
    network: nn.Module,
    logits: Callable[[int], np.ndarray],
    loss: Callable[[Tensor, Tensor], Tensor],
) -> Facts:
    """`logits` takes the first case to score. The labels are arbitrary, as only time counts."""
    network.eval()
    logits(count - 100)
    with neural.timed(trial):
        found = logits(count // 2)
    scoring = trial.seconds
    optimiser = torch.optim.AdamW(network.train().parameters(), fused=True)
    batches = np.random.default_rng(0).integers(count, size=(_STEPS + 1, _OPTIONS.batch_size))

    def train(steps: np.ndarray) -> None:
        for rows in torch.tensor(steps, device=DEVICE):
            with neural.precision():
                error = loss(rows, (rows % 4 == 0).float())
            optimiser.zero_grad()
            error.backward()
            optimiser.step()

    train(batches[:1])
    with neural.timed(trial):
        train(batches[1:])
    sample = found[:: len(found) // 20 + 1].tolist()
    return {"scoring": scoring, "training": trial.seconds - scoring, "logits": sample}


def ours(trial: Trial) -> Facts:
    data, rng = neural.read_cases(trial.folder), np.random.default_rng(0)
    model = _untrained(data)
    inputs = model.inputs(data, DEVICE)
    return _score_and_train(
        trial,
        len(data),
        model.network,
        lambda first: model.logits(inputs, data.targets[first:], Runtime(DEVICE)),
        lambda rows, labels: model.loss(inputs, rows, labels, torch.zeros_like(labels), rng),
    )


def peer(trial: Trial) -> Facts:
    from benchmarks.peers.padded_transformer import PaddedTransformer

    data = neural.read_cases(trial.folder)
    start = _untrained(data)
    scaled = torch.tensor(start.scalers["features"].transform(data.features), device=DEVICE)
    model = PaddedTransformer(start.network, scaled.float(), data).to(DEVICE)
    return _score_and_train(
        trial, len(data), model, lambda first: model.logits(first).cpu().numpy(), model.loss
    )


def check(folder: Path, ours: Facts, peer: Facts) -> Facts:
    apart = float(np.abs(np.subtract(ours["logits"], peer["logits"])).max())
    require(apart < 1e-3, f"the logits differ by {apart}")
    sequences = neural.read_cases(folder).sequences
    assert sequences
    ratios = {f"{part} ratio": peer[part] / ours[part] for part in ("training", "scoring")}
    padding = float(np.mean(sequences.indices == PADDING))
    return neural.place() | ratios | {"padding": padding, "logits differ by": apart}


BENCHMARK = Row(
    work=f"the Transformer: {_STEPS} steps, and scoring half of the payments",
    peer_name="padded nn.TransformerEncoder",
    target=2,
    size=100_000,
    prepare=prepare,
    ours=ours,
    peer=peer,
    check=check,
)
