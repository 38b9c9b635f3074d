"""What Dagster loads: the assets of every dataset in the settings file."""

from aml_pipeline.orchestration.build import build_code_location
from aml_pipeline.settings.home import Home

defs = build_code_location(Home.locate())
