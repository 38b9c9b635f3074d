import lightgbm
import numpy as np
import pytest

from aml_pipeline.detectors.trees.boosted_sums import BoostedSums


@pytest.mark.parametrize("options", [{}, {"extra_trees": True}, {"min_data_in_leaf": 5000}])
def test_they_are_lightgbms_own_scores(options):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 6)).astype(np.float32)
    rows[:, 1] = rows[:, 1].round()
    rows[rng.random(3000) < 0.3, 2] = np.nan
    labels = rows[:, 0] * rows[:, 1] + np.isnan(rows[:, 2]) + rng.normal(size=3000) > 1
    parameters = {"objective": "binary", "verbosity": -1} | options
    booster = lightgbm.train(parameters, lightgbm.Dataset(rows, labels), 30)
    sums = BoostedSums.parse(booster.model_to_string())
    cuts = sums.thresholds[np.abs(sums.thresholds) < 1e30]
    odd = [np.nan, 0, 1e-36, -1e-36, 3e38, -3e38, *cuts, *np.nextafter(cuts, np.float32(np.inf))]
    asked = np.where(rng.random(rows.shape) < 0.5, rows, rng.choice(odd, rows.shape))
    asked[rng.random(rows.shape) < 0.05] = np.nan
    asked = asked.astype(np.float32)
    np.testing.assert_array_equal(sums(asked), booster.predict(asked, raw_score=True))
