"""Times `aml run` from files to its last asset, twice, and reports its peak memory.

python -m benchmarks.whole_run elliptic
python -m benchmarks.whole_run 5000000 [--set detectors=[gbdt]]
python -m benchmarks.whole_run awkward-1000000    (a hub, a long chain and duplicate rows)
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from benchmarks import inputs


def write_input(folder: Path, size: str) -> dict[str, Any]:
    if size == "elliptic":
        return inputs.full_size_elliptic(folder)
    if size.startswith("awkward-"):
        return inputs.awkward_bank(folder, int(size.removeprefix("awkward-")))
    return inputs.bank(folder, int(size))


def timed_run(folder: Path, arguments: list[str]) -> tuple[float, float]:
    """Seconds and peak resident gigabytes. Each asset's time goes to standard error."""
    home = {"AML_CONFIG": str(folder / "aml.yaml"), "AML_STATE": str(folder / ".aml")}
    command = [sys.executable, "-m", "aml_pipeline", "run", "timed", *arguments]
    started = time.monotonic()
    _, status, usage = os.wait4(subprocess.Popen(command, env=os.environ | home).pid, 0)
    if status:
        sys.exit("The run failed.")
    return time.monotonic() - started, usage.ru_maxrss * 1024 / 1e9


def main(size: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Apart, since a child's peak memory starts from that of its parent.
        with ProcessPoolExecutor(1) as pool:
            entry = pool.submit(write_input, folder, size).result()
        (folder / "aml.yaml").write_text(yaml.safe_dump({"datasets": {"timed": entry}}))
        for attempt in ("first run", "unchanged run"):
            seconds, gigabytes = timed_run(folder, list(arguments))
            print(f"{size}, {attempt}: {seconds:.0f} s, {gigabytes:.2f} GB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
