"""The supervised training loop that the neural detectors share."""

import copy
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.checkpoints import FitState, epoch_generator, resume, save_checkpoint
from aml_pipeline.detectors.epochs import Epochs
from aml_pipeline.detectors.labels import Labelled, Weighted
from aml_pipeline.detectors.precision import training_precision
from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.errors import UserError
from aml_pipeline.settings.detectors import Training
from aml_pipeline.tensors.indexing import on_device

_FEWEST_STEPS_PER_EPOCH = 4
_FEWEST_EPOCHS = 5  # until then scores cling to the base rate, however well they rank
_LEAST_GAIN = 0.002  # of average precision; less is noise, and not worth the epochs
CHECKPOINT_SECONDS = 20.0  # so that a short fit writes none

# From a batch's rows, labels and offsets to add to its logits, all on the device.
BatchLoss = Callable[[Tensor, Tensor, Tensor, np.random.Generator], Tensor]
Logits = Callable[[np.ndarray], np.ndarray]


class Trained(NamedTuple):
    shift: float  # what to add to the logits to undo the sampling of classes
    best_epoch: int | None


class _EarlyStopping:
    """Remembers the weights with the best validation average precision."""

    def __init__(self, model: nn.Module, logits: Logits, validation: Weighted) -> None:
        self._model, self._logits = model, logits
        self._sample, self._licit_weight = validation.cases, validation.weights

    def measure(self, fit_state: FitState) -> float:
        self._model.eval()
        scores = self._logits(self._sample.rows)
        precision = Ranking.of(self._sample.labels, scores, self._licit_weight).average_precision
        if fit_state.epoch <= _FEWEST_EPOCHS or precision > fit_state.best_score + _LEAST_GAIN:
            fit_state.best_epoch, fit_state.best_score = fit_state.epoch, precision
            fit_state.best_weights = copy.deepcopy(self._model.state_dict())
        return precision


class _Descent:
    """AdamW, with a learning rate that depends only on the epoch and the step."""

    def __init__(self, model: nn.Module, loss: BatchLoss, options: Training, device: str) -> None:
        self._loss, self._options, self._device = loss, options, device
        self._trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimiser = torch.optim.AdamW(
            self._trained, options.learning_rate, weight_decay=options.weight_decay, fused=True
        )

    def run_epoch(
        self, sample: Labelled, offsets: np.ndarray, epochs_done: int, rng: np.random.Generator
    ) -> float:
        """The mean loss. The sample goes to the device once, and the loss comes back once."""
        options = self._options
        steps = max(math.ceil(len(sample) / options.batch_size), _FEWEST_STEPS_PER_EPOCH)
        steps = min(steps, len(sample))
        rows = on_device(sample.rows, self._device).long().tensor_split(steps)
        labels = on_device(sample.labels, self._device).float().tensor_split(steps)
        added = on_device(offsets.astype(np.float32), self._device).tensor_split(steps)
        losses = []
        for step in range(steps):
            with training_precision(options.precision, self._device):
                loss = self._loss(rows[step], labels[step], added[step], rng)
            self._descend(loss, (epochs_done + step / steps) / options.epochs)
            losses.append(loss.detach())
        return finite_loss(torch.stack(losses).mean())

    def _descend(self, loss: Tensor, done: float) -> None:
        self.optimiser.param_groups[0]["lr"] = self._options.learning_rate * _warm_then_cool(done)
        self.optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._trained, 1.0, foreach=True)
        self.optimiser.step()


def train_classifier(
    model: nn.Module,
    batch_loss: BatchLoss,
    logits: Logits,
    lesson: Lesson,
    options: Training,
    runtime: Runtime,
) -> Trained:
    """Resumes from `runtime.checkpoint`, to the result of an uninterrupted fit."""
    descent = _Descent(model, batch_loss, options, runtime.device)
    draws = Epochs(lesson, options)
    stopping = lesson.validation and _EarlyStopping(model, logits, draws.validation())
    fit_state, saved_at = resume(runtime.checkpoint, model, descent.optimiser), time.monotonic()
    epochs, patience = lesson.stop_after or options.epochs, options.patience
    while fit_state.epoch < (min(epochs, fit_state.best_epoch + patience) if stopping else epochs):
        model.train()
        rng = epoch_generator(lesson.seed, fit_state.epoch)
        figures = {"loss": descent.run_epoch(*draws.draw(rng), fit_state.epoch, rng)}
        fit_state.epoch += 1
        if stopping:
            figures["epoch_average_precision"] = stopping.measure(fit_state)
        if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            save_checkpoint(runtime.checkpoint, model, descent.optimiser, fit_state)
            saved_at = time.monotonic()
        runtime.progress(fit_state.epoch, epochs, figures)
    if stopping:
        model.load_state_dict(fit_state.best_weights)
    model.eval()
    return Trained(draws.shift, fit_state.best_epoch if stopping else None)


def finite_loss(loss: Tensor) -> float:
    if not loss.isfinite():
        raise UserError("Training diverged. Lower its `learning_rate`, or scale the features.")
    return float(loss)


def _warm_then_cool(done: float) -> float:
    return min(0.1 + done * 18, (1 + math.cos(math.pi * done)) / 2)
