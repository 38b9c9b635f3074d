"""Keeps standard output for results."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_on_stderr() -> Iterator[Callable[[str], None]]:
    """Shows progress, and diverts whatever a library prints, from C code too."""
    logger, handler = logging.getLogger("aml_pipeline.progress"), logging.StreamHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        yield logger.info
    finally:
        sys.stdout.flush()
        os.dup2(original, 1)
        os.close(original)
        logger.removeHandler(handler)
