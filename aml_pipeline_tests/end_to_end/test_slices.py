"""Work that is cut into slices gives, bit for bit, what it gives in one piece."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from aml_pipeline.admission.start import start_run
from aml_pipeline.model.archive import Archive
from aml_pipeline.scoring.alerts import read_alerts
from aml_pipeline.scoring.given_files import score_files
from aml_pipeline.scoring.issued import read_scores
from aml_pipeline.scoring.period_scores import period_alerts
from aml_pipeline.training.cases import CaseLabels, CaseTable
from aml_pipeline.training.features import CaseSequences, Features
from aml_pipeline.training.split import SplitCases
from aml_pipeline.training.tables import SourceTables, ValidatedTables
from aml_pipeline_tests.banks import bank_home, date_of, day, deliver
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.runs import score_new, train

pytestmark = pytest.mark.usefixtures("blank_charts")

DAYS = 30
SIZES = (700, 10**6)  # three or four days, and everything


@pytest.mark.parametrize("hindsight", ["0", "2d"])
def test_features_and_sequences(tmp_path, hindsight):
    built = []
    for size in SIZES:
        (tmp_path / str(size)).mkdir()
        home = bank_home(tmp_path / str(size), 0, slice_cases=size, hindsight=hindsight)
        # Slices then end among payments that share a time.
        deliver(home, range(DAYS), lambda rows: rows.with_columns(pl.col("time").str.head(10)))
        run = start_run(home, "bank")
        for step in (SourceTables, ValidatedTables, CaseTable, CaseLabels, SplitCases):
            step(run).ensure()
        steps = (Features(run, "lf"), Features(run, "af"), CaseSequences(run))
        built.append([step.ensure().files for step in steps])
    assert built[0] == built[1]


def test_scores_drift_and_alerts(tmp_path):
    issued = []
    for size in SIZES:
        (tmp_path / str(size)).mkdir()
        scoring = {"start": date_of(14)}
        home = exported_bank(tmp_path / str(size), DAYS, slice_cases=size, scoring=scoring)
        evaluated = pl.read_parquet(train(home)["evaluation"]["results"][0]["predictions"])
        score_new(home)
        archive = Archive(home, "bank")
        records = archive.scores.all()
        scores = pl.concat(map(read_scores, records))
        late = evaluated.tail(sum(len(day(number)) for number in range(14, DAYS)))
        assert_frame_equal(
            *(table.select("case_id", "score") for table in (scores, late)), check_exact=True
        )
        given = score_files(start_run(home, "bank"), [tmp_path / str(size) / "days"])
        assert read_scores(given)["score"].equals(evaluated["score"])
        # As in a process that did not score them.
        raised = period_alerts(start_run(home, "bank"), dict.fromkeys(archive.latest_scores(), 1))
        alerts = [alert | {"issued_at": None} for alert in read_alerts(archive.alerts.all())]
        again = [alert for own in raised.values() for alert in own]
        assert len(alerts) > 5
        assert all(one.items() <= other.items() for one, other in zip(again, alerts, strict=True))
        issued.append((scores.rows(), [record.summary["drift"] for record in records], alerts))
    assert issued[0] == issued[1]
