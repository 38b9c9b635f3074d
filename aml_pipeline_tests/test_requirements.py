"""The ranges in pyproject.toml admit nothing that is known not to work."""

import tomllib
from importlib.metadata import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
RANGES = {own.name: own.specifier for own in map(Requirement, PROJECT["dependencies"])}


def test_every_dependency_admits_each_python_that_we_do():
    pythons = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{n}" for n in range(30)))
    for name in RANGES:
        admitted = SpecifierSet(metadata(name).get("Requires-Python", ""))
        assert list(admitted.filter(pythons)) == pythons, name


@pytest.mark.parametrize(
    ("name", "version"),
    [
        ("filelock", "3.29.4"),  # deletes a lock file on release
        ("matplotlib", "3.9.4"),  # has no `get_figure(root=...)`
    ],
)
def test_a_release_that_fails_is_not_admitted(name, version):
    assert version not in RANGES[name]
