"""Ctrl-C, and SIGTERM, with which a scheduler warns before it kills. Only the main thread gets signals."""

import math
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic

# A scheduler may signal every process of a job, and torchrun then passes the signal on a second time.
_SECONDS_OF_ECHO = 5


@contextmanager
def _handled(numbers: Iterable[signal.Signals], handler: Callable[[int, object], None]) -> Iterator[None]:
    with ExitStack() as restoring:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            restoring.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    """Unless the program has its own use for SIGTERM."""
    latest = -math.inf

    def interrupt(number: int, frame: object) -> None:
        nonlocal latest
        if monotonic() - latest > _SECONDS_OF_ECHO:
            latest = monotonic()
            raise KeyboardInterrupt

    with _handled([signal.SIGTERM] * (signal.getsignal(signal.SIGTERM) == signal.SIG_DFL), interrupt):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For a short piece of work that must not be left half done. A signal takes effect after it."""
    caught = [number for number in (signal.SIGINT, signal.SIGTERM) if callable(signal.getsignal(number))]
    waiting: list[int] = []
    try:
        with _handled(caught, lambda number, frame: waiting.append(number)):
            yield
    finally:
        for number in waiting:
            signal.raise_signal(number)
