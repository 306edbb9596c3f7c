"""How two data sets differ, by names alone: ids and the order of rows do not count."""

from collections.abc import Iterator

import pandas as pd

from kgtoolkit.graph.dataset import Dataset


def differences(first: Dataset, second: Dataset, labels: tuple[str, str], part: str = "") -> Iterator[str]:
    """A phrase for each difference, with an example."""
    for split in ("train", "valid", "test"):
        one, other = (data.graph.to_pandas(data.splits[split]) for data in (first, second))
        yield from _surplus(one, other, labels, f"{part}{split} facts")
    one, other = (data.graph.entities.names.to_frame(index=False) for data in (first, second))
    yield from _surplus(one, other, labels, f"{part}entities")
    if first.inference and second.inference:
        yield from differences(first.inference, second.inference, labels, "inference ")


def _surplus(one: pd.DataFrame, other: pd.DataFrame, labels: tuple[str, str], what: str) -> Iterator[str]:
    surplus = one.value_counts(sort=False).sub(other.value_counts(sort=False), fill_value=0)
    for label, own in zip(labels, (surplus[surplus > 0], -surplus[surplus < 0]), strict=True):
        if len(own):
            yield f"{what} only in {label}: {own.sum():,.0f}, such as ({', '.join(own.index[0])})"
