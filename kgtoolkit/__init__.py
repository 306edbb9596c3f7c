"""Find the facts missing from a knowledge graph, and see why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgtoolkit.errors import KGError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from kgtoolkit.graph import Dataset as Dataset
    from kgtoolkit.graph import KnowledgeGraph as KnowledgeGraph

# Imported on first use, so that `kgtoolkit --help` needs no torch.
_HOMES = {
    "Dataset": "graph",
    "KnowledgeGraph": "graph",
}

__all__ = ["KGError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in ("nn", "sampling"):
        return import_module(f"kgtoolkit.{name}")
    if name in _HOMES:
        return getattr(import_module(f"kgtoolkit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'kgtoolkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
