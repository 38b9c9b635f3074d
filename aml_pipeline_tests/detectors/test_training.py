from dataclasses import replace

import numpy as np
import pytest

from aml_pipeline.detectors import training
from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.transformer.detector import TransformerDetector
from aml_pipeline.settings import detectors as settings
from aml_pipeline_tests.graphs import planted_slice

DATA, LABELS = planted_slice()
OPTIONS = settings.Transformer(
    train_encoder_from=0,
    epochs=12,
    patience=3,
    cases_per_epoch=64,
    layers=1,
    width=8,
    length=4,
    learning_rate=0.02,
)
# Its labels are contrary, so the best epoch is the fifth and the fit ends with the eighth.
STOPPING = Lesson(
    DATA, Labelled(np.arange(150), LABELS[:150]), Labelled(np.arange(150, 400), 1 - LABELS[150:]), 3
)


@pytest.mark.parametrize(
    ("lesson", "interrupted_at"),
    [(STOPPING, 2), (STOPPING, 6), (STOPPING, 8), (replace(STOPPING, validation=None), 4)],
)
def test_a_resumed_fit_equals_an_uninterrupted_one(lesson, interrupted_at, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    curve, resumed_curve = [], []
    whole = TransformerDetector.fit(lesson, OPTIONS, Runtime(progress=lambda *at: curve.append(at)))

    def interrupt(*at):
        resumed_curve.append(at)
        if len(resumed_curve) == interrupted_at:
            raise KeyboardInterrupt

    runtime = Runtime(progress=interrupt, checkpoint=tmp_path / "checkpoint")
    with pytest.raises(KeyboardInterrupt):
        TransformerDetector.fit(lesson, OPTIONS, runtime)
    resumed = TransformerDetector.fit(lesson, OPTIONS, runtime)
    assert resumed_curve == curve
    assert resumed.stopped_after == whole.stopped_after
    np.testing.assert_array_equal(resumed.score(DATA, Runtime()), whole.score(DATA, Runtime()))


def test_a_short_fit_writes_no_checkpoint(tmp_path):
    TransformerDetector.fit(STOPPING, OPTIONS, Runtime(checkpoint=tmp_path / "checkpoint"))
    assert not list(tmp_path.iterdir())
