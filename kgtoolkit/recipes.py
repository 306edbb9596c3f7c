"""Recipe files: a data set, a model and its settings, under a name."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kgtoolkit.errors import unknown_name
from kgtoolkit.files import bundled


@dataclass(frozen=True)
class Recipe:
    name: str
    description: str
    data: str
    model: str
    settings: dict[str, Any]
    time_limit: str | None = None


def recipe_names() -> list[str]:
    return sorted(path.stem for path in bundled("recipes").glob("*.toml"))


def _read(path: Path) -> dict[str, Any]:
    """`extends` names a file in recipes/shared, whose keys and settings are the defaults."""
    own = tomllib.loads(path.read_text(encoding="utf-8"))
    base = _read(bundled("recipes") / "shared" / f"{own.pop('extends')}.toml") if "extends" in own else {}
    return base | own | {"settings": base.get("settings", {}) | own.get("settings", {})}


def recipe(name: str) -> Recipe:
    if name not in recipe_names():
        raise unknown_name("recipe", name, recipe_names())
    return Recipe(name=name, **_read(bundled("recipes") / f"{name}.toml"))
