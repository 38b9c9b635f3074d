"""Data Docs as one self-contained page.

Great Expectations renders each expectation. The page around them is ours, because its stock
pages load scripts from public hosts and do not escape every value. Users' text never reaches it.
"""

import json
from html import escape
from importlib.resources import files
from pathlib import Path

from great_expectations.core import ExpectationSuiteValidationResult
from great_expectations.render.renderer import ValidationResultsPageRenderer
from great_expectations.render.view import DefaultJinjaPageView

from aml_pipeline.engine.checks import Check

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{subject} validation</title>
<style>{style}</style>
</head>
<body>
<h1>{subject} validation</h1>
<p>{passed} of {total} rules passed. Each observed value is a count of faults.
Data Docs from Great Expectations {version}.</p>
{sections}
</body>
</html>
"""
_SECTION = """<section id="{rule}" class="{outcome}">
<h2>{rule}</h2>
{expectation}
{details}
</section>"""


def write_data_docs(
    subject: str, result: ExpectationSuiteValidationResult, checks: list[Check], docs: Path
) -> None:
    """Write index.html, failures first, and the suite's result as result.json."""
    expectations = _render_expectations(result)
    ordered = sorted(checks, key=lambda check: check.passed)
    page = _PAGE.format(
        subject=subject,
        style=files(__package__).joinpath("data_docs.css").read_text(encoding="utf-8"),
        passed=sum(check.passed for check in checks),
        total=len(checks),
        version=result.meta["great_expectations_version"],
        sections="\n".join(_section(check, expectations[check.rule]) for check in ordered),
    )
    docs.mkdir(parents=True, exist_ok=True)
    (docs / "index.html").write_text(page, encoding="utf-8")
    (docs / "result.json").write_text(json.dumps(result.to_json_dict(), indent=2), encoding="utf-8")


def _render_expectations(result: ExpectationSuiteValidationResult) -> dict[str, str]:
    document = ValidationResultsPageRenderer().render(result).to_json_dict()
    view = DefaultJinjaPageView()
    _overview, *sections = document["sections"]
    return {
        section["section_name"]: str(view.render_content_block({}, section["content_blocks"][-1]))
        for section in sections
    }


def _section(check: Check, expectation: str) -> str:
    says_more_than_its_count = "\n" in check.message
    return _SECTION.format(
        rule=check.rule,
        outcome="passed" if check.passed else "failed",
        expectation=expectation,
        details=f"<pre>{escape(check.message)}</pre>" if says_more_than_its_count else "",
    )
