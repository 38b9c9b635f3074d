"""A trained and scored home that costs no training: the one that the first release stored."""

import shutil
from pathlib import Path

from aml_pipeline.settings.home import Home


def released_home(folder):
    """Its dataset `bank` reads days/. The day after those is in next_day.csv."""
    shutil.unpack_archive(Path(__file__).parent / "stored/format_1.tar.xz", folder, filter="data")
    return Home.locate(folder / "aml.yaml")
