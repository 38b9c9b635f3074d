"""What every baseline must do. What defines each is in test_baseline_equations.py."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.errors import UnsuitedError
from aml_pipeline.settings import baselines, detectors
from aml_pipeline.settings.registry import DETECTORS
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.slices import Slice
from aml_pipeline_tests.detectors.pretend_gpu import PRETEND_GPU
from aml_pipeline_tests.detectors.test_devices import CUDA, using
from aml_pipeline_tests.graphs import planted_slice

DATA, LABELS = planted_slice()
DATA = replace(DATA, times=np.arange(len(DATA)) // 50 * 1000)
TRAIN = Labelled(np.arange(200), LABELS[:200])
FAST = {"epochs": 12, "width": 16, "learning_rate": 0.02}
CLASSIFIER = detectors.Gcpal(epochs=12, hidden=16, learning_rate=0.02)
PRETRAINING = {"epochs": 6, "width": 16, "batch_size": 128, "learning_rate": 0.01}
OPTIONS = {
    "logistic_regression": baselines.LogisticRegression(),
    **dict.fromkeys(
        ["mlp", "gcn", "gat", "graphsage", "gin", "skip_gcn"], baselines.Supervised(**FAST)
    ),
    "evolve_gcn": baselines.EvolveGcn(**FAST),
    "ocgtl": baselines.Ocgtl(**FAST, transformations=2),
    "inspection_l": baselines.InspectionL(
        baselines.SelfSupervision(**PRETRAINING), detectors.RandomForest(trees=20)
    ),
    "gae": baselines.Gae(baselines.SelfSupervision(**PRETRAINING), CLASSIFIER),
    "graphmae": baselines.GraphMae(baselines.Masking(**PRETRAINING), CLASSIFIER),
    "plain_transformer": detectors.Transformer(
        epochs=8, layers=1, width=8, length=4, learning_rate=0.02
    ),
}
PRETRAINED = [name for name in OPTIONS if DETECTORS[name].pretrains]


def like_with_like(labels, seed=0):
    """Edges within each class, as GCN and GAT assume: they blur a case with its neighbours."""
    rng = np.random.default_rng(seed)
    here = rng.integers(len(labels), size=len(labels))
    there = np.array([rng.choice(np.flatnonzero(labels == labels[row])) for row in here])
    here, there = here[here != there], there[here != there]
    return Csr.from_pairs(np.r_[here, there], np.r_[there, here], len(labels))


DATA = replace(DATA, edges=like_with_like(LABELS))


def fit(name, folder, data=DATA, runtime=None):
    runtime = runtime or Runtime()
    detector = DETECTORS[name].load_class()
    if DETECTORS[name].pretrains:
        detector.pretrain(data, OPTIONS[name].pretraining, runtime, folder)
    return detector.fit(Lesson(data, TRAIN, None, 0, folder), OPTIONS[name], runtime)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    return cache(lambda name: fit(name, tmp_path_factory.mktemp(name)))


@pytest.mark.parametrize("name", OPTIONS)
def test_learns_the_planted_signal_as_a_probability(name, fitted):
    scores = fitted(name).score(DATA, Runtime())[200:]
    assert roc_auc_score(LABELS[200:], scores) > 0.93
    assert scores.mean() == pytest.approx(LABELS[200:].mean(), abs=0.08)


@pytest.mark.parametrize("name", OPTIONS)
def test_a_saved_model_scores_a_case_alike_from_its_hops_alone(name, fitted, tmp_path):
    scores = fitted(name).score(DATA, Runtime())
    fitted(name).save(tmp_path)
    model, few = load_detector(tmp_path), np.array([399, 7, 250])
    seen = DATA.edges.reach(few, model.hops)
    if DETECTORS[name].needs_sequences:
        seen = DATA.sequences.indices[few].ravel()
    features, times = np.full_like(DATA.features, 50), np.zeros_like(DATA.times)
    features[seen], times[seen] = DATA.features[seen], DATA.times[seen]
    alone = Slice.from_arrays(replace(DATA, features=features, times=times).to_arrays())
    assert type(model) is type(fitted(name))
    np.testing.assert_allclose(model.score(alone.aimed_at(few), Runtime()), scores[few], atol=1e-5)


@pytest.mark.parametrize("name", OPTIONS)
def test_a_seed_gives_the_same_scores_twice(name, fitted, tmp_path):
    first, again = (model.score(DATA, Runtime()) for model in (fitted(name), fit(name, tmp_path)))
    np.testing.assert_array_equal(first, again)


@pytest.mark.parametrize("device", [PRETEND_GPU, CUDA])
@pytest.mark.parametrize("name", ["mlp", "skip_gcn", "evolve_gcn", "ocgtl", *PRETRAINED])
def test_a_model_trains_on_a_device_and_scores_alike_on_a_cpu(name, device, tmp_path):
    with using(device):
        model = fit(name, tmp_path, runtime=Runtime(device))
        scores = model.score(DATA, Runtime(device))
        model.save(tmp_path / "model")
    on_cpu = load_detector(tmp_path / "model").score(DATA, Runtime())
    np.testing.assert_allclose(on_cpu, scores, atol=1e-3)


@pytest.mark.parametrize("name", OPTIONS)
def test_attributions_find_the_signal(name, fitted):
    model, rows = fitted(name), np.flatnonzero(LABELS)[:40]
    credit = model.attribute(DATA.aimed_at(rows))
    assert set(np.argsort(credit.mean(axis=0))[-2:]) == {0, 1}
    np.testing.assert_allclose(model.attribute(DATA.aimed_at(rows[5:6]))[0], credit[5], atol=0.02)


def test_attributions_add_up_to_the_log_odds(fitted):
    model = fitted("logistic_regression")
    rest = logit(model.score(DATA, Runtime())) - model.attribute(DATA).sum(axis=1)
    assert np.ptp(rest) < 1e-4


@pytest.mark.parametrize("name", PRETRAINED)
def test_pretraining_lowers_its_loss_and_resumes_exactly(name, tmp_path):
    def pretrain(folder, **runtime):
        options = OPTIONS[name].pretraining
        DETECTORS[name].load_class().pretrain(DATA, options, Runtime(**runtime), tmp_path / folder)
        return (tmp_path / folder / "weights.safetensors").read_bytes()

    def interrupt(done, total, figures):
        losses.append(figures["loss"])
        if done == 2:
            raise KeyboardInterrupt

    losses, resumable = [], {"progress": interrupt, "checkpoint": tmp_path / "checkpoint"}
    with pytest.raises(KeyboardInterrupt):
        pretrain("resumed", **resumable)
    assert pretrain("resumed", **resumable) == pretrain("whole")
    assert len(losses) == 6
    assert losses[-1] < 0.95 * losses[0]


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("evolve_gcn", {"times": np.zeros(len(DATA), np.int64)}, "the same time"),
        ("gae", {"edges": Csr.empty(len(DATA))}, "have none"),
    ],
)
def test_a_baseline_that_does_not_fit_the_data_says_why(name, change, reason, tmp_path):
    with pytest.raises(UnsuitedError, match=reason):
        fit(name, tmp_path, replace(DATA, **change))


@pytest.mark.parametrize("name", [name for name in OPTIONS if name != "gae"])
def test_cases_without_edges_are_no_obstacle(name, tmp_path):
    data = replace(DATA, edges=Csr.empty(len(DATA)))
    assert roc_auc_score(LABELS[200:], fit(name, tmp_path, data).score(data, Runtime())[200:]) > 0.9
