"""Each `start` imports a small package of kernels afresh, as a new process would."""

import importlib
import os
import sys

import numba
import pytest

from kgtoolkit.kernels import caching

pytestmark = pytest.mark.skipif(os.name == "nt", reason="moves the home folder")

SOURCES = {
    "constants": "STEP = 1\n",
    "helper": """
from installed.constants import STEP
from kgtoolkit.kernels.compilation import inlined

@inlined
def stepped(x):
    return x + STEP
""",
    "outer": """
from installed.helper import stepped
from kgtoolkit.kernels.compilation import kernel

@kernel
def twice(x):
    return 2 * stepped(x)
""",
    "unrelated": "",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    (folder := tmp_path / "installed").mkdir()
    for name, source in SOURCES.items():
        (folder / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    return folder


@pytest.fixture
def notices(monkeypatch):
    monkeypatch.setattr(caching, "notify", (said := []).append)
    return said


def start():
    """The kernel's answer for 1, and whether it had to be compiled."""
    caching._digest.cache_clear()
    try:
        twice = importlib.import_module("installed.outer").twice
        return twice(1), bool(twice.stats.cache_misses)
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "installed"]:
            del sys.modules[name]


def test_a_kernel_is_compiled_once_and_again_when_code_that_it_calls_has_changed(package):
    assert [start(), start()] == [(4, True), (4, False)]
    (package / "unrelated.py").write_text("changed = True\n")
    assert start() == (4, False)
    (package / "constants.py").write_text("STEP = 2\n")
    assert [start(), start()] == [(6, True), (6, False)]


# A file in the place of a folder stops even root from writing there.
def test_a_read_only_installation_keeps_its_code_in_an_empty_home(package, tmp_path):
    (package / "__pycache__").touch()
    assert [start(), start()] == [(4, True), (4, False)]
    assert list((tmp_path / "home").rglob("*.nbc"))


def test_kernels_run_with_nowhere_to_write(package, tmp_path, notices):
    (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert [start(), start()] == [(4, True), (4, True)]
    assert ["NUMBA_CACHE_DIR" in message for message in notices] == [True]


def test_kernels_run_on_a_full_disk(package, monkeypatch, notices):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert start() == (4, True)
    assert "Cannot keep compiled code" in notices[0]


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
def test_a_truncated_cache_is_made_again(package, ending):
    start()
    (file,) = package.rglob(f"*.{ending}")
    file.write_bytes(file.read_bytes()[:50])
    assert [start(), start()] == [(4, True), (4, False)]
