"""Writes docs/results.md and docs/performance.md from the files in benchmarks/results.

python benchmarks/results_page.py
"""

import json
import tomllib
from pathlib import Path
from statistics import mean

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from measuring import RESULTS

from kgtoolkit.recipes import recipe_names
from kgtoolkit.studies import study_names

HERE = Path(__file__).parent


def figure(value, percent=False):
    return "not run" if value is None else f"{100 * value:.1f}" if percent else f"{value:.3f}".removeprefix("0")


def duration(seconds):
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{1000 * seconds:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def gigabytes(megabytes):
    return f"{megabytes / 1024:.1f} GB"


def pages():
    results = {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in sorted(RESULTS.glob("*.json"))}

    def lookup(name, *keys):
        value = results.get(name)
        for key in keys:
            value = value and value.get(key)
        return value

    def average(names, *keys):
        values = [lookup(name, *keys) for name in names]
        return None if None in values else mean(values)

    environment = Environment(
        loader=FileSystemLoader(HERE), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    published = tomllib.loads((HERE / "published.toml").read_text(encoding="utf-8"))
    known = {"results": results, "published": published, "recipes": recipe_names(), "studies": study_names()}
    known |= {function.__name__: function for function in (lookup, average, figure, duration, gigabytes)}
    return {
        HERE.parent / "docs" / name: environment.get_template(f"{name}.jinja").render(known)
        for name in ("results.md", "performance.md")
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
