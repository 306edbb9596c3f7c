"""Notices and progress, on standard error. Raising the "kgtoolkit" logger above INFO silences both."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_one_bar = Lock()

_CONTROL_CHARACTERS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a name cannot steer the terminal."""
    return text.translate(_CONTROL_CHARACTERS)


class _ConsoleHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        console.print(printable(record.getMessage()))


logger = logging.getLogger("kgtoolkit")
logger.addHandler(_ConsoleHandler())
logger.propagate = False
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)


def notify(message: str) -> None:
    logger.info(message)


def shows_progress() -> bool:
    return console.is_terminal and logger.isEnabledFor(logging.INFO)


@contextmanager
def progress(description: str, total: float) -> Iterator[Callable[..., None]]:
    """A bar with the time left, unless one is showing already. Yields `update(completed, description=...)`."""
    if not shows_progress() or not _one_bar.acquire(blocking=False):
        yield lambda completed, **fields: None
        return
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    try:
        with Progress(*columns, console=console, transient=True) as bar:
            task = bar.add_task(description, total=total)
            yield lambda completed, **fields: bar.update(task, completed=completed, **fields)
    finally:
        _one_bar.release()
