"""The supervised training loop that the neural detectors share."""

import copy
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.errors import UserError
from aml_pipeline.settings.detectors import Training

_FEWEST_STEPS_PER_EPOCH = 4
_VALIDATION_CASES = (2000, 500)  # licit, illicit
_FEWEST_EPOCHS = 5  # until then scores cling to the base rate, however well they rank
_LEAST_GAIN = 0.002  # of average precision; less is noise, and not worth the epochs

BatchLoss = Callable[[np.ndarray, Tensor, np.random.Generator], Tensor]
Logits = Callable[[np.ndarray], np.ndarray]


class Trained(NamedTuple):
    shift: float  # what to add to the logits to undo the sampling of classes
    best_epoch: int | None


class _EarlyStopping:
    """Remembers the weights with the best validation average precision."""

    def __init__(self, model: nn.Module, logits: Logits, validation: Labelled, seed: int) -> None:
        self._model, self._logits = model, logits
        self._sample = validation.draw(*_VALIDATION_CASES, np.random.default_rng(seed))
        self._licit_weight = math.exp(self._sample.log_odds - validation.log_odds)
        self._best = -1.0
        self.weights: dict[str, Tensor] = {}
        self.best_epoch = 0

    def measure(self, epoch: int) -> float:
        self._model.eval()
        scores = self._logits(self._sample.rows)
        precision = Ranking.of(self._sample.labels, scores, self._licit_weight).average_precision
        if epoch <= _FEWEST_EPOCHS or precision > self._best + _LEAST_GAIN:
            self.best_epoch = epoch
            self._best, self.weights = precision, copy.deepcopy(self._model.state_dict())
        return precision


def _draw_epoch(train: Labelled, options: Training, rng: np.random.Generator) -> Labelled:
    illicit = min(train.illicit, max(options.cases_per_epoch // 4, 1))
    if len(train) <= options.cases_per_epoch:
        illicit = train.illicit
    licit = min(options.cases_per_epoch - illicit, illicit * options.licit_per_illicit)
    return train.draw(licit, illicit, rng)


def train_classifier(
    model: nn.Module,
    batch_loss: BatchLoss,
    logits: Logits,
    lesson: Lesson,
    options: Training,
    runtime: Runtime,
) -> Trained:
    rng = np.random.default_rng(lesson.seed)
    sample = _draw_epoch(lesson.train, options, rng)
    steps = max(math.ceil(len(sample) / options.batch_size), _FEWEST_STEPS_PER_EPOCH)
    steps = min(steps, len(sample))
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(
        trained, options.learning_rate, weight_decay=options.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: _warm_then_cool(step / (options.epochs * steps))
    )
    stopping = lesson.validation and _EarlyStopping(model, logits, lesson.validation, lesson.seed)
    for epoch in range(1, (lesson.stop_after or options.epochs) + 1):
        model.train()
        total = torch.zeros((), device=runtime.device)
        for index in np.array_split(rng.permutation(len(sample)), steps):
            labels = torch.tensor(sample.labels[index], device=runtime.device).float()
            loss = batch_loss(sample.rows[index], labels, rng)
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(trained, 1.0, foreach=True)
            optimiser.step()
            schedule.step()
            total += loss.detach()
        figures = {"loss": finite_loss(total / steps)}
        if stopping:
            figures["epoch_average_precision"] = stopping.measure(epoch)
        runtime.progress(epoch, lesson.stop_after or options.epochs, figures)
        if stopping and epoch - stopping.best_epoch >= options.patience:
            break
        sample = _draw_epoch(lesson.train, options, rng)
    if stopping:
        model.load_state_dict(stopping.weights)
    model.eval()
    shift = lesson.train.log_odds - sample.log_odds
    return Trained(shift, stopping.best_epoch if stopping else None)


def finite_loss(loss: Tensor) -> float:
    if not loss.isfinite():
        raise UserError("Training diverged. Lower its `learning_rate`, or scale the features.")
    return float(loss)


def _warm_then_cool(done: float) -> float:
    return min(0.1 + done * 18, (1 + math.cos(math.pi * done)) / 2)
