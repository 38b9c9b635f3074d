"""An output is built again when code that it runs changes, and only then."""

import shutil
from pathlib import Path

import pytest

import aml_pipeline
from aml_pipeline.engine import code
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.runs import rebuilt, train

pytestmark = pytest.mark.usefixtures("blank_charts")

SELECTED = ["gbdt"]
STATEMENT = "\nCHANGED = True\n"
EVERYTHING = {
    "source_tables",
    "validated_tables",
    "cases",
    "labels",
    "split",
    "features_af",
    "gbdt",
}


def forget_code():
    for cached in (code.code_digest, code._read, code._source_file):
        cached.cache_clear()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = exported_bank(tmp_path_factory.mktemp("home"), 30)
    assert rebuilt(train(home, select=SELECTED)) == EVERYTHING
    return home


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy to edit, from which the digests are taken."""
    ignored = shutil.ignore_patterns("__pycache__")
    source = Path(aml_pipeline.__file__).parent
    copy = shutil.copytree(source, tmp_path / "aml_pipeline", ignore=ignored)
    monkeypatch.setattr(code, "_ROOT", copy)
    forget_code()
    yield copy
    forget_code()


@pytest.mark.parametrize(
    ("file", "added", "expected"),
    [
        ("detectors/trees/gbdt.py", "\n# A comment.\n", set()),
        ("detectors/transformer/network.py", STATEMENT, set()),
        ("detectors/trees/boosting.py", STATEMENT, {"gbdt"}),
        ("sources/matching.py", STATEMENT, EVERYTHING),
    ],
)
def test_an_edit_rebuilds_what_runs_it(home, package, file, added, expected):
    (package / file).write_text((package / file).read_text() + added)
    assert rebuilt(train(home, select=sorted(EVERYTHING))) == expected


def test_a_docstring_does_not_count_but_a_template_does(package):
    pages, template = package / "reports/pages.py", package / "reports/templates/page.html"
    before = code.code_digest("aml_pipeline.reports.pages")
    pages.write_text(pages.read_text().replace('"""', '"""Reworded. ', 1))
    forget_code()
    assert code.code_digest("aml_pipeline.reports.pages") == before
    template.write_text(template.read_text() + "<hr>")
    forget_code()
    assert code.code_digest("aml_pipeline.reports.pages") != before
