"""What a bank learns later changes no earlier feature or score, from its files to a model."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from aml_pipeline.admission.start import start_run
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.features import Features
from aml_pipeline_tests.retail_banks import retail_home, small_bank
from benchmarks.detection.runs import cells


def trained(folder, bank):
    """Each case's id, features and score. The test window starts in July."""
    run = start_run(retail_home(folder, bank), "bank")
    (cell,) = cells(run, "gbdt", [1.0])
    cell.ensure()
    ids = CaseTable(run).table("case_id")["case_id"]
    return ids, Features(run, "af").load().features, cell.scores()["scores"]


def as_it_stood_before(bank, day):
    owners = bank.owners.filter(pl.col("held_from") < day)
    then = {
        "bookings": bank.bookings.filter(pl.col("booked_at") < day),
        "owners": owners.with_columns(pl.when(pl.col("held_to") < day).then("held_to")),
        "kyc": bank.kyc.filter(pl.col("valid_from") < day),
        "outcomes": bank.outcomes.filter(pl.col("closed_on") < day),
    }
    assert all(not rows.equals(getattr(bank, name)) for name, rows in then.items())
    shuffled = {name: rows.sample(fraction=1, shuffle=True, seed=0) for name, rows in then.items()}
    return replace(bank, **shuffled)


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("today"), small_bank())


@pytest.mark.parametrize("day", [date(2024, 8, 1), date(2024, 9, 1)])
def test_later_kyc_owners_outcomes_and_bookings_change_nothing(tmp_path, today, day):
    ids, features, scores = trained(tmp_path, as_it_stood_before(small_bank(), day))
    all_ids, all_features, all_scores = today
    assert 0 < len(ids) < len(all_ids)
    assert ids.equals(all_ids.head(len(ids)))
    np.testing.assert_array_equal(features, all_features[: len(ids)])
    np.testing.assert_array_equal(scores, all_scores[: len(ids)])
