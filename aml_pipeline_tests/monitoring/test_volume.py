from aml_pipeline.monitoring.volume import missing_before, usual_rows
from aml_pipeline.settings.clock import DAY


def test_weekends_are_neither_missing_nor_thin():
    rows = {n * DAY: 10 if n % 7 == 5 else 100 for n in range(30) if n % 7 != 6 and n != 24}
    assert missing_before(rows, 28 * DAY, DAY) == []
    assert missing_before(rows, 25 * DAY, DAY) == [24 * DAY]
    assert (usual_rows(rows, 26 * DAY, DAY), usual_rows(rows, 25 * DAY, DAY)) == (10, 100)
