"""Frees the outputs and ledgers that nothing refers to. Records and models lie elsewhere."""

from contextlib import suppress
from pathlib import Path

from aml_pipeline.admission.unused import unused_ledgers
from aml_pipeline.engine.activity import is_in_use, markers_lock
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.usage import usage_logs
from aml_pipeline.engine.whole_files import remove_folder
from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.settings.home import Home


def prune(home: Home, dry_run: bool) -> tuple[int, int]:
    """How many outputs, and how many bytes."""
    with markers_lock(home):
        if is_in_use(home):
            raise UserError("A run is in progress. Prune when it has ended.")
        folders = home.state_folder("outputs").iterdir()
        unused = [path for folder in folders for path in _unused(home, folder)]
        unused += _unused_ledgers(home.without_unfinished())
        size = sum(file.stat().st_size for path in unused for file in path.rglob("*"))
        for path in [] if dry_run else unused:
            remove_folder(path)
            path.with_suffix(".lock").unlink(missing_ok=True)
    return len(unused), size


def _unused(home: Home, folder: Path) -> list[Path]:
    """An output is kept by the latest run of its asset, or by the champion's or challenger's."""
    archive, logs = Archive(home, folder.name), usage_logs(home, folder.name)
    used = {log.name: log.read_text().split() for log in logs}
    latest_run = {output.partition("/")[0]: name for name, own in used.items() for output in own}
    standing = archive.standing()
    versions = filter(None, (standing.champion, standing.challenger))
    model_logs = (archive.models[version].summary["usage_log"] for version in versions)
    keepers = {*latest_run.values(), *filter(None, model_logs)}
    kept = {folder / output for name in keepers for output in used.get(name, [])}
    return [path for path in folder.glob("*/*") if path.is_dir() and path not in kept]


def _unused_ledgers(home: Home) -> list[Path]:
    unused = []
    for dataset in home.datasets:
        with suppress(UserError):  # where the settings or a model are faulty, any may be needed
            unused += unused_ledgers(Run(home, dataset, "default", home.settings(dataset), {}))
    return unused
