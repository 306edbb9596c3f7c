"""The manual says what the code does."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from kgtoolkit.models import MODELS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (target or page.name)).read_text(encoding="utf-8"))
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ]


@pytest.mark.parametrize("model", MODELS)
def test_every_setting_is_documented(model):
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [key for key in MODELS[model].settings_type().to_dict() if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("script", ["benchmarks/results_page.py", "docs/reference_pages.py"])
def test_generated_pages_are_current(script, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    for path, text in runpy.run_path(str(ROOT / script))["pages"]().items():
        assert text == path.read_text(encoding="utf-8"), f"Run: python {script}"


def test_the_site_builds_in_strict_mode(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
