"""Reads the logs in which each run lists the outputs that it used."""

from pathlib import Path

from aml_pipeline.engine.outputs import Output, Store
from aml_pipeline.settings.home import Home


def usage_logs(home: Home, dataset: str) -> list[Path]:
    """The oldest first. Each line of one is an output's folder, as ASSET/FINGERPRINT."""
    logs = home.state_folder("runs").glob(f"*.{dataset}.*.used")
    return sorted(logs, key=lambda log: log.stat().st_mtime_ns)


def latest_outputs(home: Home, dataset: str, *assets: str) -> dict[str, Output] | None:
    """These assets' outputs in the last run that used them all, whatever its settings were.

    It is None if there was no such run, or if one of its outputs is gone.
    """
    store = Store(home.state_folder("outputs") / dataset)
    for log in reversed(usage_logs(home, dataset)):
        used = dict(line.split("/") for line in log.read_text().split())
        if used.keys() >= set(assets):
            found = {asset: out for asset in assets if (out := store.find(asset, used[asset]))}
            return found if len(found) == len(assets) else None
    return None
