"""What every format is read into: cells of text, before any column has a meaning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgtoolkit.errors import KGError
from kgtoolkit.io import limits

PADDING = " \t\r\n\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\ufeff"


class EmptyTable(KGError):
    """A table with no rows, which a folder of splits allows for all but `train`."""


@dataclass
class Table:
    """`cells` has columns numbered from 0, "" for an empty cell, and the line or row number as its index.

    `header` is set where the format names its columns, `widths` where a row can have too few cells, and `nodes`
    where the file describes its entities. `notes` say how it was read.
    """

    cells: pd.DataFrame
    notes: list[str]
    header: list[str] | None = None
    unit: str = "row"
    widths: pd.Series | None = None
    nodes: pd.DataFrame | None = None
    filled: pd.DataFrame = field(init=False)

    def __post_init__(self) -> None:
        self.filled = (self.cells != "").astype(bool)
        self.keep(self.filled.any(axis=1).to_numpy())

    def keep(self, rows: np.ndarray) -> None:
        if not rows.all():
            self.cells, self.filled = self.cells[rows], self.filled[rows]

    def row(self, position: int) -> list[str]:
        return self.cells.iloc[position].tolist()

    def show(self, position: int) -> str:
        """A row's number and its content, for a message."""
        content = ", ".join(filter(None, self.row(position)))
        return f"{self.unit} {self.cells.index[position]} ({content[:70] + '...' * (len(content) > 70)!r})"

    def refuse(self, rows: Any, problem: str) -> None:
        """Stops at the first of `rows`, a mask, if there is any."""
        if len(found := np.flatnonzero(np.asarray(rows, bool))):
            others = f" The same goes for {len(found) - 1:,} more." if len(found) > 1 else ""
            raise KGError(f"{self.show(found[0])} {problem}{others}")

    @classmethod
    def from_arrays(cls, arrays: Iterable[pa.Array], numbers: Any, notes: list[str], **details: Any) -> "Table":
        trimmed = (pc.utf8_trim(array.cast(pa.large_string()).fill_null(""), PADDING) for array in arrays)
        cells = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowStringArray, trimmed))), index=numbers)
        return cls(cells, notes, **details)

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[Any]], notes: list[str], numbers: Any = None, **details: Any) -> "Table":
        widths = [len(row) for row in rows]
        limits.check_shape(len(rows), width := max(widths, default=0))
        numbers = pd.RangeIndex(1, len(rows) + 1) if numbers is None else numbers
        arrays = (_texts(row[column] if column < len(row) else None for row in rows) for column in range(width))
        return cls.from_arrays(arrays, numbers, notes, widths=pd.Series(widths, numbers, int), **details)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, note: str) -> "Table":
        if any(name is not None for name in frame.index.names) and not set(frame.index.names) & set(frame.columns):
            frame = frame.reset_index()
        unnamed = frame.columns.tolist() == list(range(frame.shape[1]))
        header = None if unnamed else [str(name) for name in frame.columns]
        arrays = (_column_texts(column) for _, column in frame.items())
        return cls.from_arrays(arrays, pd.RangeIndex(1, len(frame) + 1), [note], header=header)


def _column_texts(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.StringDtype) or pd.api.types.is_integer_dtype(column):
        return pa.array(column)
    return _texts(column.astype(object).where(column.notna(), None))


def _texts(values: Iterable[Any]) -> pa.Array:
    return pa.array([value if type(value) is str else _text(value) for value in values], pa.large_string())


def _text(value: Any) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    if isinstance(value, bytes):
        return value.decode()
    # A list or a mapping is no name: where one is needed, the row is reported as lacking it.
    return "" if not pd.api.types.is_scalar(value) or pd.isna(value) else str(value)
