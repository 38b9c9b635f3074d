"""The neural detectors away from the CPU, and in bfloat16. `-m gpu` runs these on CUDA."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.gcpal.detector import GcpalDetector
from aml_pipeline.detectors.gcpal.pretraining import pretrain
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.transformer.detector import TransformerDetector
from aml_pipeline.knn.graph import knn_graph
from aml_pipeline.settings import detectors as settings
from aml_pipeline.settings.pipeline import KnnSettings
from aml_pipeline_tests.detectors.pretend_gpu import PRETEND_GPU, PretendGpu
from aml_pipeline_tests.graphs import planted_slice

DATA, LABELS = planted_slice()
KNN = knn_graph(DATA, "quantile", KnnSettings(k=4))[0]
TRAIN, VALIDATION = (Labelled(rows, LABELS[rows]) for rows in np.split(np.arange(200), [150]))
PRETRAINING = settings.Pretraining(width=8, epochs=2, batch_size=200, precision="float32")
LEARNING = {
    "epochs": 5,
    "learning_rate": 0.03,
    "dropout": 0,
    "input_dropout": 0,
    "precision": "float32",
}
TRANSFORMER = settings.Transformer(
    layers=2, width=16, heads=2, length=4, train_encoder_from=0, **LEARNING
)
RECIPES = [
    (GcpalDetector, settings.Gcpal(hidden=16, **LEARNING)),
    (GcpalDetector, settings.Gcpal(hidden=16, train_encoder=True, **LEARNING)),
    (TransformerDetector, TRANSFORMER),
    (TransformerDetector, replace(TRANSFORMER, graph_loss="contrastive", pooling="mean")),
]
NEEDS_CUDA = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
CUDA = pytest.param("cuda", marks=NEEDS_CUDA)


def using(device):
    return PretendGpu() if device == PRETEND_GPU else nullcontext()


def pretraining_losses(options, device):
    losses = []
    with using(device):
        pretrain(DATA, KNN, options, Runtime(device, lambda *at: losses.append(at[2]["loss"])))
    return losses


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    pretrain(DATA, KNN, PRETRAINING, Runtime()).save(folder)
    return Lesson(DATA, TRAIN, VALIDATION, 0, folder)


@pytest.mark.parametrize(
    "mistake",
    [lambda x: x + torch.ones(3), lambda x: x[np.arange(2)], lambda x: (2 * x)[:1].numpy()],
)
def test_the_pretend_gpu_refuses_a_mix_of_devices(mistake):
    with PretendGpu(), pytest.raises(RuntimeError, match="mixes"):
        mistake(torch.ones(3).to(PRETEND_GPU))


@pytest.mark.parametrize("device", [PRETEND_GPU, CUDA])
@pytest.mark.parametrize(
    "changes",
    [
        {"encoder": "gin"},
        {"encoder": "gcn", "random_view_weight": 0},
        {"encoder": "gat", "random_view_weight": 1},
        {"encoder": "graphsage", "positives_per_anchor": 0},
    ],
)
def test_pretraining_agrees_with_the_cpu(changes, device):
    options = replace(PRETRAINING, **changes)
    expected = pretraining_losses(options, "cpu")
    assert pretraining_losses(options, device) == pytest.approx(expected, abs=2e-3)
    lowered = pretraining_losses(replace(options, precision="bfloat16"), device)
    assert lowered != expected
    assert lowered == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("device", [PRETEND_GPU, CUDA])
@pytest.mark.parametrize(("detector", "options"), RECIPES)
def test_training_agrees_with_the_cpu(detector, options, device, lesson):
    options = replace(options, epochs=1, learning_rate=0.003)
    expected = detector.fit(lesson, options, Runtime()).score(DATA, Runtime())
    with using(device):
        scores = detector.fit(lesson, options, Runtime(device)).score(DATA, Runtime(device))
    np.testing.assert_allclose(logit(scores), logit(expected), atol=0.01)


@pytest.mark.parametrize("device", ["cpu", PRETEND_GPU, CUDA])
@pytest.mark.parametrize(("detector", "options"), RECIPES[1:3])
def test_a_bfloat16_model_scores_alike_on_a_cpu(detector, options, device, lesson, tmp_path):
    with using(device):
        model = detector.fit(lesson, replace(options, precision="bfloat16"), Runtime(device))
        scores = model.score(DATA, Runtime(device))
        state = model.write(tmp_path)
    assert roc_auc_score(LABELS[200:], scores[200:]) > 0.9
    on_cpu = detector.read(tmp_path, state).score(DATA, Runtime())
    np.testing.assert_allclose(logit(on_cpu), logit(scores), atol=0.01)


def traffic_per_step(work):
    """`work` takes a batch size, and 16 gives six more steps than 40."""
    counts = []
    for batch_size in (40, 16):
        with PretendGpu() as gpu:
            work(batch_size)
        counts.append(gpu.counts)
    return {name: (counts[1][name] - counts[0][name]) / 6 for name in ("copies", "waits")}


def test_a_pretraining_step_copies_nothing_and_waits_only_for_sizes():
    def work(size):
        options = replace(PRETRAINING, epochs=1, anchors_per_epoch=160, batch_size=size)
        pretrain(DATA, KNN, options, Runtime(PRETEND_GPU))

    assert traffic_per_step(work) == {"copies": 0, "waits": 24}


@pytest.mark.parametrize(("recipe", "waits"), list(zip(RECIPES, [0, 4, 2, 5], strict=True)))
def test_a_training_step_copies_nothing_and_waits_only_for_sizes(recipe, waits, lesson):
    def work(size):
        recipe[0].fit(lesson, replace(recipe[1], epochs=1, batch_size=size), Runtime(PRETEND_GPU))

    assert traffic_per_step(work) == {"copies": 0, "waits": waits}
