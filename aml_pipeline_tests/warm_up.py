"""What the server of `forks.py` imports. It runs nothing, since threads do not survive a fork."""

import gc
import importlib
import pkgutil

import aml_pipeline
from aml_pipeline_tests.shortcuts import take_shortcuts

# These are imported only in the middle of a run.
LIBRARIES = (
    "matplotlib.backends.backend_agg",
    "mlflow.store.model_registry.sqlalchemy_store",
    "mlflow.store.tracking.sqlalchemy_store",
    "torch._dynamo",
)
LEFT_OUT = (
    "aml_pipeline.__main__",
    "aml_pipeline.definitions",  # needs a home
    "aml_pipeline.engine.ray",  # Ray reads its environment when it is imported
    "aml_pipeline.detectors.trees.random_forest",  # is slow to import, and seldom needed
)

take_shortcuts()
own = [module.name for module in pkgutil.walk_packages(aml_pipeline.__path__, "aml_pipeline.")]
for name in (*LIBRARIES, *own):
    if not name.startswith(LEFT_OUT):
        importlib.import_module(name)
gc.freeze()
