"""Aligned columns, for people to read."""

from numbers import Integral, Real
from typing import Any, BinaryIO

import pandas as pd
from rich.cells import cell_len

from kgtoolkit.notices import printable

_WIDEST_PADDED = 80


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value if value.isprintable() else printable(value)
    if pd.api.types.is_list_like(value):
        return ", ".join(map(cell_text, value))
    if pd.isna(value):
        return ""
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    return f"{value:,.4f}" if isinstance(value, Real) else printable(str(value))


def render(frame: pd.DataFrame) -> str:
    """`head_name` and `tail_name` show in place of the ids. An id is added where two of them share a name."""
    frame = frame.copy()
    for end in ("head", "tail"):
        if end in frame and f"{end}_name" in frame:
            ids, names = frame[end].astype("string"), frame.pop(f"{end}_name").astype("string").fillna("")
            shared = ids.groupby(names.array).transform("nunique").to_numpy() > 1
            frame[end] = names.mask(shared, names + " (" + ids + ")").mask(names == "", ids)
    columns = [_aligned(str(name), column) for name, column in frame.items()]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _aligned(name: str, column: pd.Series) -> list[str]:
    texts = [cell_text(value) for value in [name, *column.tolist()]]
    lengths = [len(text) if text.isascii() else cell_len(text) for text in texts]
    width = min(max(lengths), _WIDEST_PADDED)
    justify = str.rjust if pd.api.types.is_numeric_dtype(column) else str.ljust
    return [justify(text, width + len(text) - length) for text, length in zip(texts, lengths, strict=True)]


def write(frame: pd.DataFrame, stream: BinaryIO) -> None:
    stream.write(render(frame).encode() + b"\n")
