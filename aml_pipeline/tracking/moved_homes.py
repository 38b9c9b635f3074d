"""Points MLflow's own database at its artifacts again, after the home was moved or copied.

MLflow stores absolute locations and has no call that changes them.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlparse

from aml_pipeline.tracking.locations import MlflowLocation

_LOCATION_COLUMNS = {
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def follow_home(location: MlflowLocation) -> None:
    """All changes are one transaction, so a kill leaves the work whole for the next call."""
    with closing(sqlite3.connect(location.database, timeout=60)) as database, database:
        experiments = database.execute("select name, artifact_location from experiments")
        for dataset, old in experiments.fetchall():
            new = f"{location.artifact_uri}/{dataset}"
            if old != new and old.endswith(f"/mlflow/artifacts/{dataset}"):
                _move_experiment(database, old, new)


def _move_experiment(database: sqlite3.Connection, old: str, new: str) -> None:
    _replace(database, "experiments", "artifact_location", {old: new})
    for table, column in _LOCATION_COLUMNS.items():
        stored = (uri for (uri,) in database.execute(f"select {column} from {table}") if uri)
        moves = {uri: new + uri.removeprefix(old) for uri in stored if uri.startswith(f"{old}/")}
        # What was written to the old place after the move exists only there.
        followed = {was: now for was, now in moves.items() if _exists(now) or not _exists(was)}
        _replace(database, table, column, followed)


def _replace(database: sqlite3.Connection, table: str, column: str, moves: dict[str, str]) -> None:
    database.executemany(
        f"update {table} set {column} = ? where {column} = ?",
        [(now, was) for was, now in moves.items()],
    )


def _exists(uri: str) -> bool:
    return Path(unquote(urlparse(uri).path)).exists()
