"""numba's cache of compiled code, mended: it notices changes in other files, and its faults never stop a command."""

import inspect
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba.core import caching

from kgtoolkit.notices import notify


@cache
def _words(file: Path) -> set[str]:
    return set(re.findall(r"\w+", file.read_text("utf-8")))


@cache
def _digest(file: Path) -> str:
    """Of a module and the neighbours that it names, directly or not, since a kernel holds the code that it calls."""
    neighbours, used = sorted(file.parent.glob("*.py")), [file]
    for module in used:
        used += [other for other in neighbours if other.stem in _words(module) and other not in used]
    return sha256(b"".join(module.read_bytes() for module in used)).hexdigest()[:12]


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    """The last resort, where numba would refuse to define the function. It finds what was compiled at installation."""

    def ensure_cache_path(self) -> None:
        pass


class _Naming(caching.CompileResultCacheImpl):
    _locator_classes = (
        caching.UserProvidedCacheLocator,
        caching.InTreeCacheLocator,
        caching.UserWideCacheLocator,
        _ReadOnlyLocator,
    )

    def __init__(self, function: Callable[..., Any]) -> None:
        self._digest = _digest(Path(inspect.getfile(function)))
        super().__init__(function)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{super().get_filename_base(fullname, abiflags)}-{self._digest}"


@cache
def _say_not_kept(folder: str) -> None:
    notify(f"Cannot keep compiled code in {folder}, so each start is slow. Set NUMBA_CACHE_DIR to a writable folder.")


class KernelCache(caching.FunctionCache):
    _impl_class = _Naming

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (OSError, EOFError, UnpicklingError):
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except (OSError, EOFError, UnpicklingError):
            _say_not_kept(self.cache_path)
