"""Reads the logs in which each run lists the outputs that it used."""

from pathlib import Path

from aml_pipeline.engine.outputs import Output, Store
from aml_pipeline.settings.home import Home


def usage_logs(home: Home, dataset: str) -> list[Path]:
    """The oldest first. Each line of one is an output's folder, as ASSET/FINGERPRINT."""
    logs = home.state_folder("runs").glob(f"*.{dataset}.*.used")
    return sorted(logs, key=lambda log: log.stat().st_mtime_ns)


def latest_output(home: Home, dataset: str, asset: str) -> Output | None:
    """The asset's output in the last run that had one, whatever that run's settings were."""
    for log in reversed(usage_logs(home, dataset)):
        for line in log.read_text().split():
            name, _, fingerprint = line.partition("/")
            if name == asset:
                return Store(home.state_folder("outputs") / dataset).find(asset, fingerprint)
    return None
