"""Runs each tutorial's `python` and `sh` blocks, in order, in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from kgtoolkit.cli import main
from kgtoolkit.models import MODELS

TUTORIALS = sorted((Path(__file__).parent.parent / "docs" / "tutorials").glob("*.md"))


@pytest.fixture
def forgets_new_models():
    known = set(MODELS)
    yield
    for name in set(MODELS) - known:
        del MODELS[name]


@pytest.mark.filterwarnings("error::UserWarning", "error::FutureWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_the_code_of_a_tutorial_runs_with_no_warning(page, tmp_path, monkeypatch, forgets_new_models):
    monkeypatch.chdir(tmp_path)
    blocks, names = (
        re.findall(r"(?ms)^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8")),
        {"__name__": "page"},
    )
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(compile(code, page, "exec"), names)
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            result = CliRunner().invoke(main, arguments, catch_exceptions=False)
            assert (program, result.exit_code) == ("kgtoolkit", 0), result.output
