"""Find the facts missing from a knowledge graph, and see why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgtoolkit.errors import KGError

__version__ = "0.2.0"

if TYPE_CHECKING:
    from kgtoolkit.api import Run as Run
    from kgtoolkit.api import compare as compare
    from kgtoolkit.api import load_run as load_run
    from kgtoolkit.api import report as report
    from kgtoolkit.api import run_recipe as run_recipe
    from kgtoolkit.api import study as study
    from kgtoolkit.api import train as train
    from kgtoolkit.api import tune as tune
    from kgtoolkit.graph import Dataset as Dataset
    from kgtoolkit.graph import KnowledgeGraph as KnowledgeGraph
    from kgtoolkit.inference.explanation import Explanation as Explanation
    from kgtoolkit.io import inspect as inspect
    from kgtoolkit.io import load as load
    from kgtoolkit.io import read_triples as read_triples
    from kgtoolkit.io import split as split
    from kgtoolkit.io import write_table as write_table

# Imported on first use, so that `kgtoolkit --help` needs no torch.
_NAMES = {
    "api": ("Run", "compare", "load_run", "report", "run_recipe", "study", "train", "tune"),
    "graph": ("Dataset", "KnowledgeGraph"),
    "inference.explanation": ("Explanation",),
    "io": ("inspect", "load", "read_triples", "split", "write_table"),
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}

__all__ = ["KGError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in ("io", "models", "nn", "sampling"):
        return import_module(f"kgtoolkit.{name}")
    if name in _HOMES:
        return getattr(import_module(f"kgtoolkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'kgtoolkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
