"""The bank of `banks.py`, made quick to train on: its past is in two files, and epochs are few."""

import polars as pl

from aml_pipeline_tests.banks import bank_home, day

FEW_EPOCHS = {
    "transformer.epochs": 2,
    "transformer.cases_per_epoch": 512,
    "gcpal.epochs": 3,
    "pretraining.anchors_per_epoch": 512,
}


def exported_bank(folder, days, top_level=None, **settings):
    home = bank_home(folder, 0, top_level, **FEW_EPOCHS | settings)
    for name, numbers in (("earlier", range(days // 2)), ("later", range(days // 2, days))):
        pl.concat(map(day, numbers)).write_csv(folder / "days" / f"{name}.csv")
    return home
