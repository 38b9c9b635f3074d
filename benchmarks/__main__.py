"""`python -m benchmarks`."""

import json
import pkgutil
import textwrap
import traceback
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.harness import Benchmark, Session

_FOLDERS = {"speed": "rows", "quality": "quality"}
_GROUPS = {
    group: [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent / folder)])]
    for group, folder in _FOLDERS.items()
}
_MODULES = {
    name: f"benchmarks.{_FOLDERS[group]}.{name}" for group in _GROUPS for name in _GROUPS[group]
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*_GROUPS, *_MODULES]))
@click.option("--size", type=click.IntRange(1), help="Cases or payments, in place of the row's.")
@click.option("--repeats", type=click.IntRange(1), help="Runs of each side, or seeds.")
@click.option("--json", "as_json", is_flag=True, help="End each benchmark with a line of JSON.")
def main(names: tuple[str, ...], size: int | None, repeats: int | None, as_json: bool) -> None:
    """Run the named benchmarks or groups side by side with their peers; by default, speed."""
    chosen = [member for name in names or ["speed"] for member in _GROUPS.get(name, [name])]
    failed = []
    with TemporaryDirectory(prefix="aml-bench-") as scratch:
        session = Session(Path(scratch), size, repeats)
        for name in chosen:
            try:
                _report(name, import_module(_MODULES[name]).BENCHMARK, session, as_json)
            except Exception:  # the rest still run, as they may take an hour
                traceback.print_exc()
                failed.append(name)
    if failed:
        raise click.ClickException(f"No figure for {', '.join(failed)}.")


def _report(name: str, benchmark: Benchmark, session: Session, as_json: bool) -> None:
    figures = benchmark.run(session)
    click.echo(f"{name}\n{textwrap.indent(benchmark.describe(figures), '  ')}")
    if as_json:
        click.echo(json.dumps({"name": name} | figures))


if __name__ == "__main__":
    main()
