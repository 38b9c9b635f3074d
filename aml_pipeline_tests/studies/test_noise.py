from dataclasses import replace

import numpy as np
import pytest

from aml_pipeline.studies.design import Noise
from aml_pipeline.studies.noise import with_noise
from aml_pipeline_tests.graphs import dense, planted_slice

DATA = replace(planted_slice(1000)[0], times=np.zeros(1000, np.int64))


@pytest.mark.parametrize("times", [DATA.times, np.arange(1000) // 100])
def test_noisy_edges_add_their_share_and_never_look_ahead(times):
    noisy = with_noise(replace(DATA, times=times), 1000, Noise(edges=0.2), seed=0)
    added = dense(noisy.edges) - dense(DATA.edges)
    rows, neighbours = added.nonzero()
    assert added.min() == 0
    assert len(rows) == pytest.approx(0.2 * len(DATA.edges.indices), abs=5)
    assert (times[neighbours] <= times[rows]).all()
    assert noisy.features is DATA.features


def test_noisy_features_replace_their_share_at_the_scale_of_the_visible_cases():
    features = np.nan_to_num(DATA.features) * 10 + 50
    features[800:] = 1e6
    noisy = with_noise(replace(DATA, features=features), 800, Noise(features=0.15), seed=0).features
    changed = noisy != features
    assert changed.mean() == pytest.approx(0.15, abs=0.015)
    drawn = noisy[:, 3][changed[:, 3]]
    assert (drawn.mean(), drawn.std()) == pytest.approx((50, 10), abs=2)
