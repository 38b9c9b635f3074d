import numpy as np
import pytest

from aml_pipeline.monitoring.drift import Histogram
from aml_pipeline.monitoring.volume import missing_before, usual_rows
from aml_pipeline.settings.clock import DAY


def test_psi_by_hand():
    then, now = np.repeat([0.0, 1.0], [800, 200]), np.repeat([0.0, 1.0], [5000, 5000])
    expected = (0.5 - 0.8) * np.log(0.5 / 0.8) + (0.5 - 0.2) * np.log(0.5 / 0.2)
    assert Histogram.fit(then).compare(now) == pytest.approx((expected, 0), abs=1e-3)


def test_small_periods_of_the_same_data_do_not_drift():
    rng = np.random.default_rng(0)
    histogram = Histogram.fit(rng.normal(size=20_000))
    assert np.mean([histogram.compare(rng.normal(size=100))[0] for _ in range(50)]) < 0.03


def test_missing_values_count():
    index, change = Histogram.fit(np.arange(100.0)).compare(np.r_[np.arange(100.0), [np.nan] * 100])
    assert change == 0.5
    assert index > 1


def test_weekends_are_neither_missing_nor_thin():
    rows = {n * DAY: 10 if n % 7 == 5 else 100 for n in range(30) if n % 7 != 6 and n != 24}
    assert missing_before(rows, 28 * DAY, DAY) == []
    assert missing_before(rows, 25 * DAY, DAY) == [24 * DAY]
    assert (usual_rows(rows, 26 * DAY, DAY), usual_rows(rows, 25 * DAY, DAY)) == (10, 100)
