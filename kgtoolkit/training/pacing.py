"""Work of unknown cost, fitted into a time limit."""

from collections.abc import Iterator
from time import monotonic

from kgtoolkit.training.deadline import Deadline


def paced(count: int, first: int, deadline: Deadline) -> Iterator[slice]:
    """Parts of `count` items, in order. After the `first`, each should fill half of the time left, at the last pace."""
    start, size = 0, first
    while start < count and size >= first:
        started = monotonic()
        yield slice(start, min(start + size, count))
        start, size = (
            start + size,
            int(min(max(count, first), size * deadline.left / 2 / (monotonic() - started + 1e-9))),
        )
