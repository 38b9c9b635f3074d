"""MLflow models of format 1 hold a script that imports `Package` from here."""

from aml_pipeline.model.package import Package

__all__ = ["Package"]
