from pathlib import Path

from aml_pipeline.settings.manual import settings_page


def test_the_page_of_settings_is_current():
    page = Path(__file__).parents[2] / "docs" / "settings.md"
    assert page.read_text().strip() == settings_page(), "see the comment at the top of the page"
