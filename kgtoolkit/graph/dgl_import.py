"""The one place that imports DGL."""

import os
import sys
from functools import cache
from importlib import import_module, metadata
from types import ModuleType
from typing import Any, TypeAlias

DGLGraph: TypeAlias = Any  # DGL ships no types


@cache
def import_dgl() -> Any:
    # Without a backend, DGL prints to standard output and writes to the home folder.
    os.environ.setdefault("DGLBACKEND", "pytorch")
    if metadata.version("dgl").startswith(("2.0.", "2.1.", "2.2.")):
        # These releases load a GraphBolt library built for older torch. Nothing here uses it.
        sys.modules.setdefault("dgl.graphbolt", ModuleType("dgl.graphbolt"))
    return import_module("dgl")
