"""The wheel is built from the sdist, so both are checked."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_carries_the_code_the_recipes_and_the_demo_and_no_other_top_level_name(tmp_path):
    homes = {"kgtoolkit": "kgtoolkit", "recipes": "kgtoolkit/bundled_recipes", "datasets": "kgtoolkit/bundled_datasets"}
    for folder in homes:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {
        f"{home}/{path.relative_to(tmp_path / folder).as_posix()}"
        for folder, home in homes.items()
        for path in (tmp_path / folder).rglob("*.*")
    }
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", tmp_path], check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected
    assert {"kgtoolkit/py.typed", "kgtoolkit/bundled_datasets/demo.tsv"} < expected
