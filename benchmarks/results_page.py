"""Writes docs/results.md from the files in benchmarks/results.

python benchmarks/results_page.py
"""

import json
import tomllib
from pathlib import Path
from statistics import mean

from jinja2 import StrictUndefined, Template
from measuring import RESULTS

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "results.md"


def page():
    results = {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in sorted(RESULTS.glob("*.json"))}

    def lookup(name, *keys):
        value = results.get(name)
        for key in keys:
            value = value and value.get(key)
        return value

    def average(names, *keys):
        values = [lookup(name, *keys) for name in names]
        return None if None in values else mean(values)

    def figure(value, percent=False):
        return "not run" if value is None else f"{100 * value:.1f}" if percent else f"{value:.3f}".removeprefix("0")

    def duration(seconds):
        if seconds is None:
            return ""
        return (
            f"{1000 * seconds:.3g} ms"
            if seconds < 1
            else f"{seconds:.3g} s"
            if seconds < 120
            else f"{seconds / 60:.1f} min"
        )

    template = Template(
        (HERE / "results.md.jinja").read_text(encoding="utf-8"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    published = tomllib.loads((HERE / "published.toml").read_text(encoding="utf-8"))
    recipes = sorted(path.stem for path in (HERE.parent / "recipes").glob("*.toml"))
    helpers = {function.__name__: function for function in (lookup, average, figure, duration)}
    return template.render(results=results, published=published, recipes=recipes, **helpers)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
