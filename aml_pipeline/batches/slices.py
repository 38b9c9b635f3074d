"""MLflow models of format 1 hold a script that imports `Slice` from here."""

from aml_pipeline.tensors.slices import Slice

__all__ = ["Slice"]
