"""MLflow models of format 1 hold a script that imports `score_frame` from here."""

from aml_pipeline.model.raw_rows import score_frame

__all__ = ["score_frame"]
