"""A night's work, as a program that tests can kill."""

from aml_pipeline.orchestration.launch import run_scoring, run_training
from aml_pipeline.settings.home import Home

if __name__ == "__main__":
    run_training(Home.locate(), "bank", "default", {})
    run_scoring(Home.locate(), "bank", {})
