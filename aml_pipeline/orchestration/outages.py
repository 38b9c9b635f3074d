"""Says in a sentence that the disk is full or that MLflow is away."""

from collections.abc import Iterator
from contextlib import contextmanager

from aml_pipeline.errors import OutageError
from aml_pipeline.tracking.failures import is_mlflow_failure

# Polars, safetensors and SQLite each wrap the system's error in a type of their own.
_FULL_DISK = ("No space left on device", "disk is full", "Disk quota exceeded")


@contextmanager
def explaining_outages() -> Iterator[None]:
    try:
        yield
    except OutageError:
        raise
    except Exception as error:
        kept = "Finished work is kept."
        if any(words in str(error) for words in _FULL_DISK):
            message = f"The disk is full. Free some, as `aml prune` does, and run again. {kept}"
            raise OutageError(message) from error
        if is_mlflow_failure(error):
            raise OutageError(
                f"MLflow failed. Run again when it is back. {kept}\n{error}"
            ) from error
        raise
