"""One file a format: `read(content, encoding)` gives its tables, and `write(frame, stream)` writes one."""

from importlib import import_module
from typing import Any

from kgtoolkit.errors import KGError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise KGError(f"this format needs another package: pip install 'kgtoolkit[{extra}]'") from error
