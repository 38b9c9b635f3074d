from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from scipy.special import logit
from sklearn.metrics import average_precision_score, roc_auc_score

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.gcpal.pretraining import pretrain
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.engine.devices import resolve_device
from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.budgets import Budget
from aml_pipeline.knn.graph import knn_graph
from aml_pipeline.settings import detectors as settings
from aml_pipeline.settings.pipeline import KnnSettings
from aml_pipeline.settings.registry import DETECTORS
from aml_pipeline_tests.graphs import planted_slice

DATA, LABELS = planted_slice()
PRETRAINING = settings.Pretraining(width=8, epochs=6, batch_size=128, learning_rate=0.01)
GCPAL = settings.Gcpal(epochs=15, hidden=16, learning_rate=0.02)
TRANSFORMER = settings.Transformer(epochs=10, layers=1, width=8, length=4, learning_rate=0.02)
RECIPES = [
    ("gbdt", settings.Gbdt(fixed_trees=60)),
    ("random_forest", settings.RandomForest(trees=20)),
    ("gcpal", GCPAL),
    ("gcpal", replace(GCPAL, train_encoder=True)),
    ("transformer", TRANSFORMER),
    ("transformer", replace(TRANSFORMER, graph_loss="contrastive", scaling="standard")),
]
DEVICES = [
    "cpu",
    pytest.param(
        "cuda",
        marks=[pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")],
    ),
]


@pytest.fixture(scope="module")
def knn():
    return knn_graph(DATA, "quantile", KnnSettings(k=4))[0]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory, knn):
    folder = tmp_path_factory.mktemp("encoder")
    pretrain(DATA, knn, PRETRAINING, Runtime()).save(folder)
    return folder


def labelled(start, stop):
    return Labelled(np.arange(start, stop), LABELS[start:stop])


def fit(name, options, encoder, seed=0, train=None, validation=None, runtime=None):
    lesson = Lesson(DATA, train or labelled(0, 150), validation, seed, encoder)
    return DETECTORS[name].load_class().fit(lesson, options, runtime or Runtime())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "options"), RECIPES)
def test_learns_and_scores_alike_when_saved_or_sliced(name, options, encoder, tmp_path, device):
    model = fit(name, options, encoder, runtime=Runtime(device))
    scores = model.score(DATA, Runtime(device))
    assert roc_auc_score(LABELS[150:], scores[150:]) > 0.93
    model.save(tmp_path)
    few = np.array([399, 7, 250])
    on_cpu = load_detector(tmp_path).score(DATA.aimed_at(few), Runtime())
    np.testing.assert_allclose(on_cpu, scores[few], atol=1e-5 if device == "cpu" else 1e-2)


@pytest.mark.parametrize(("name", "options"), RECIPES)
def test_a_seed_gives_the_same_scores_twice(name, options, encoder):
    first, again, other = (
        fit(name, options, encoder, seed, validation=labelled(150, 250)).score(DATA, Runtime())
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_boosted_trees_learn_from_26_labels():
    model = fit("gbdt", settings.Gbdt(), None, train=labelled(0, 26))
    assert roc_auc_score(LABELS[26:], model.score(DATA, Runtime())[26:]) > 0.9


def test_sampling_the_licit_class_keeps_scores_calibrated(encoder):
    noise = replace(DATA, features=np.zeros_like(DATA.features))
    options = replace(GCPAL, licit_per_illicit=1, dropout=0)
    model = DETECTORS["gcpal"].load_class()
    fitted = model.fit(Lesson(noise, labelled(0, 400), None, 0, encoder), options, Runtime())
    assert fitted.score(noise, Runtime()).mean() == pytest.approx(LABELS.mean(), abs=0.04)


def test_early_stopping_keeps_the_best_epoch(encoder):
    curve = []
    runtime = Runtime(progress=lambda done, total, figures: curve.append(figures))
    contrary = Labelled(np.arange(150, 400), 1 - LABELS[150:])
    model = fit("gcpal", replace(GCPAL, patience=3), encoder, validation=contrary, runtime=runtime)
    precisions = [figures["epoch_average_precision"] for figures in curve]
    assert len(precisions) == 5 + 3  # the fewest epochs, and the patience
    kept = average_precision_score(contrary.labels, model.score(DATA, Runtime())[150:])
    assert kept == pytest.approx(precisions[4], abs=1e-6)


def test_a_missing_feature_is_refused():
    model = fit("gbdt", settings.Gbdt(fixed_trees=2), None)
    with pytest.raises(UserError, match="lacks: c"):
        model.score(replace(DATA, feature_names=tuple("abxdef")), Runtime())


def test_pretraining_lowers_its_loss_and_resumes_exactly(knn, tmp_path):
    curve, epochs = [], []
    whole = pretrain(DATA, knn, PRETRAINING, Runtime(progress=lambda *at: curve.append(at[2])))
    assert curve[-1]["loss"] < curve[0]["loss"] - 0.1
    assert curve[-1]["anchors_with_neighbour_positive"] == 1

    def interrupt(done, total, figures):
        epochs.append(done)
        if done == 2:
            raise KeyboardInterrupt

    runtime = Runtime(progress=interrupt, checkpoint=tmp_path / "checkpoint")
    with pytest.raises(KeyboardInterrupt):
        pretrain(DATA, knn, PRETRAINING, runtime)
    resumed = pretrain(DATA, knn, PRETRAINING, runtime)
    assert epochs == [1, 2, 3, 4, 5, 6]
    torch.testing.assert_close(
        resumed.encoder.state_dict(), whole.encoder.state_dict(), rtol=0, atol=0
    )


def test_an_absent_gpu_is_an_error():
    with pytest.raises(UserError, match="CUDA devices"):
        resolve_device("cuda:99")


@pytest.mark.parametrize(("name", "options"), RECIPES)
def test_attributions_find_the_signal_and_add_up(name, options, encoder):
    model, rows = fit(name, options, encoder), np.flatnonzero(LABELS)[:70]
    credit = model.attribute(DATA.aimed_at(rows))
    assert set(np.argsort(credit.mean(axis=0))[-2:]) == {0, 1}
    np.testing.assert_allclose(model.attribute(DATA.aimed_at(rows[5:6]))[0], credit[5], atol=0.02)
    if not DETECTORS[name].neural:
        scores = model.score(DATA.aimed_at(rows), Runtime())
        assert np.ptp(credit.sum(axis=1) - (logit(scores) if name == "gbdt" else scores)) < 1e-6
        return
    typical = DATA.features.copy()
    typical[rows[0]] = np.nanmedian(DATA.features, axis=0)
    odds = [
        logit(model.score(replace(DATA, features=f), Runtime())[rows[0]])
        for f in (DATA.features, typical)
    ]
    assert credit[0].sum() == pytest.approx(odds[0] - odds[1], rel=0.25)


@pytest.mark.parametrize(("name", "options"), [("gbdt", settings.Gbdt()), ("gcpal", GCPAL)])
def test_a_threshold_survives_the_refit_when_validation_is_perfect_at_once(name, options, encoder):
    labels = np.r_[np.arange(250) % 4 == 0, np.arange(150) % 7 == 0].astype(np.int8)
    data = replace(DATA, features=DATA.features * 0.1 + 3 * labels[:, None])
    parts = {"row": range(400), "label": labels, "part": [0] * 250 + [1] * 150}
    budget, detector = Budget.of(pl.DataFrame(parts)), DETECTORS[name].load_class()
    first = detector.fit(
        Lesson(data, budget.train, budget.validation, 0, encoder), options, Runtime()
    )
    threshold = budget.threshold(first.score(data, Runtime())[250:], None)
    lesson = Lesson(data, budget.everything, None, 0, encoder, first.stopped_after)
    scores = detector.fit(lesson, options, Runtime()).score(data, Runtime())
    np.testing.assert_array_equal(scores >= threshold, labels)
    assert scores[labels == 1].min() - scores[labels == 0].max() > 0.5
