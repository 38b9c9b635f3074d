import numpy as np
from scipy.stats import norm, rankdata

from aml_pipeline.tensors.scaling import Scaler


def test_quantile_scaling_gives_normal_scores_of_mid_ranks():
    rng = np.random.default_rng(0)
    table = np.c_[rng.lognormal(size=5000), rng.random(5000) < 0.1, np.ones(5000)].astype("f4")
    expected = norm.ppf((rankdata(table, axis=0) - 0.5) / 5000)
    assert np.abs(Scaler.fit(table, "quantile").transform(table) - expected).max() < 0.1


def test_missing_values_rank_lowest_and_extremes_stay_in_range():
    table = np.array([[1, np.nan], [2, np.nan], [np.nan, np.nan], [3, np.nan]], np.float32)
    scaler = Scaler.fit(table, "quantile")
    assert np.argsort(scaler.transform(table)[:, 0]).tolist() == [2, 0, 1, 3]
    beyond = scaler.transform(np.array([[1e30, 5]], np.float32))
    assert beyond.tolist() == scaler.transform(table)[3:].tolist()


def test_standard_scaling_uses_only_the_given_rows():
    table = np.array([[1], [3], [1000]], np.float32)
    scaled = Scaler.fit(table, "standard", np.array([0, 1])).transform(table)
    np.testing.assert_allclose(scaled[:, 0], [-1, 1, 998])
