"""Where bundled files live, and how files are written without losing the old content."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kgtoolkit.errors import KGError

PARTIAL_SUFFIX = ".partial"


def bundled(folder: str) -> Path:
    """`recipes` or `datasets`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / f"bundled_{folder}"
    return installed if installed.is_dir() else package.parent / folder


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns the system's refusal, such as a full disk, into a message about `path`."""
    try:
        yield
    except OSError as error:
        raise KGError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a scratch path, which replaces `path` only once it is wholly on disk."""
    scratch = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with writing(path):
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
    finally:
        if scratch.exists():
            scratch.unlink()
