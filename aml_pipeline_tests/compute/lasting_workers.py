"""The `aml` command, but a Ray worker outlasts its GPU task, and so imports only once."""

from unittest.mock import patch

from aml_pipeline.cli import main
from aml_pipeline.engine import ray_tasks

if __name__ == "__main__":
    with patch.object(ray_tasks, "_task", return_value=ray_tasks._task(uses_gpu=False)):
        main()
