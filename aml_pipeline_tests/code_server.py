"""Dagster's command line, for a code server whose runs start as forks and skip the imports."""

from unittest.mock import patch

from dagster._cli import main

from aml_pipeline_tests.forks import FORKS

if __name__ == "__main__":
    with patch("multiprocessing.get_context", return_value=FORKS):
        main()
