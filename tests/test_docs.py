"""The manual says what the code does."""

import re
import sys
from pathlib import Path

import pytest

from kgtoolkit.models import MODELS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text(encoding="utf-8"))
        assert not anchor or anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("model", MODELS)
def test_every_setting_is_documented(model):
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [key for key in MODELS[model].settings_type().to_dict() if f"`{key}`" not in manual] == []


def test_the_results_page_is_what_the_result_files_give(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(ROOT / "benchmarks"), *sys.path])
    import results_page

    assert results_page.page() == results_page.PAGE.read_text(encoding="utf-8")
