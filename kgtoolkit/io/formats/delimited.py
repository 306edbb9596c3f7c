"""CSV, TSV and their kin."""

import csv
import re
from array import array
from collections import Counter
from io import StringIO
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from kgtoolkit.errors import KGError
from kgtoolkit.io import headers, limits
from kgtoolkit.io.formats import json_rows
from kgtoolkit.io.table import Table
from kgtoolkit.io.unpacking import decode

SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}
# A spreadsheet runs such a cell unless an apostrophe leads it. Those that already have one get another.
_FORMULA = r"('*(?:[=+@\t\r]|-[0-9.]*[^0-9.]))"
_CELL_CHARACTERS = 2**24


def read(content: bytes, encoding: str | None, separators: str = "".join(SEPARATORS)) -> list[Table]:
    text = decode(content, encoding).removesuffix("\x1a")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    limits.check(text.count("\n"), limits.ROWS, "rows")
    separator = _find_separator(text, separators)
    limits.check(text.count(separator), limits.CELLS, "cells")
    if separator == " ":
        text = re.sub(r'("[^"\n]*")|(?<=[ \n])[ \t]+|[ \t]+$', r"\1", text.lstrip(" "), flags=re.MULTILINE)
    cells, widths, lines = (_split_quoted if '"' in text else _split_plain)(text, separator)
    limits.check_shape(len(widths), width := int(widths.max(initial=0)))
    if re.search("'[-=+@]", text):
        cells = pc.replace_substring_regex(cells, f"^'{_FORMULA}", r"\1")
    starts = np.cumsum(widths) - widths
    columns = (cells.take(pa.array(starts + column, mask=widths <= column)) for column in range(width))
    notes = [f"{SEPARATORS[separator]}-separated"]
    return [Table.from_arrays(columns, lines, notes, unit="line", widths=pd.Series(widths, lines))]


def _find_separator(text: str, separators: str) -> str:
    """The one that gives a usual header, else the one that cuts the most lines into the same number of cells."""
    lines = [line.strip(" ") for line in text[:100_000].split("\n")[:300] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines

    def fit(separator: str) -> tuple[int, ...]:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        # Names are full of spaces, so they separate only where nothing else does.
        if separator == " " or 2 * widths.total() < len(lines):
            return False, count
        has_header = any(map(headers.triple_columns, rows[:10]))
        return True, has_header, separator == "\t", width >= 3 and count >= 0.9 * len(lines), count

    return max(separators, key=fit)


def _split_plain(text: str, separator: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """All cells end to end, the number in each row, and each row's line."""
    rows = pc.split_pattern(pc.split_pattern(pa.array([text.rstrip("\n")], pa.large_string()), "\n").values, separator)
    return rows.values, np.diff(rows.offsets), np.arange(1, len(rows) + 1)


def _split_quoted(text: str, separator: str) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    tight = text
    if separator != " " and re.search(f'" +[{separator}\n]|" +$', text):
        tight = re.sub(f'(?<![^{separator}\n]) *("(?:[^"]|"")*+") *(?![^{separator}\n])', r"\1", text)
    csv.field_size_limit(max(csv.field_size_limit(), _CELL_CHARACTERS))
    reader = csv.reader(StringIO(tight), delimiter=separator, skipinitialspace=True, strict=True)
    chunks, cells, widths, lines = [], [], array("q"), array("q", [1])
    try:
        for row in reader:
            if reader.line_num > lines[-1] and _swallows_a_row(row, separator, widths[-1] if widths else 3):
                raise csv.Error
            cells += row
            widths.append(len(row))
            lines.append(reader.line_num + 1)
            if len(cells) > 2**20:
                chunks.append(pa.array(cells, pa.large_string()))
                cells = []
    except csv.Error as error:
        if separator == "\t":  # Many tab-separated files quote nothing, so that their quotes are part of names.
            return _split_plain(text, separator)
        raise KGError(
            f'line {lines[-1]} opens a quote that does not close at the end of its cell. Write "a" b as """a"" b".'
        ) from error
    return pa.concat_arrays([*chunks, pa.array(cells, pa.large_string())]), np.array(widths), np.array(lines[:-1])


def _swallows_a_row(row: list[str], separator: str, usual_width: int) -> bool:
    """Whether each line of a quoted line break is a whole row, as when two stray quotes pair up."""
    widths = {line.count(separator) + 1 for line in separator.join(row).split("\n")}
    return widths != {1} and widths in ({len(row)}, {usual_width})


def write(frame: pd.DataFrame, stream: BinaryIO, separator: str) -> None:
    header = [pa.array([str(name)]) for name in frame.columns]
    for columns in (header, [_as_array(column) for _, column in frame.items()]):
        quoted = False
        for position, column in enumerate(columns):
            if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
                distinct = column.unique()
                quoted |= bool(pc.any(pc.match_substring_regex(distinct, f'["\r\n{separator}]')).as_py())
                if pc.any(pc.match_substring_regex(distinct, f"^{_FORMULA}")).as_py():
                    columns[position] = pc.replace_substring_regex(column, f"^{_FORMULA}", r"'\1")
        style = "needed" if quoted else "none"
        options = arrow_csv.WriteOptions(include_header=False, delimiter=separator, quoting_style=style)
        arrow_csv.write_csv(pa.table(columns, names=list(map(str, frame.columns))), stream, options)


def _as_array(column: pd.Series) -> pa.Array:
    values = pa.array(column, from_pandas=True)
    if isinstance(values, pa.ChunkedArray):  # Arrow's CSV writer puts out stray bytes for an empty first chunk.
        values = values.combine_chunks()
    if pa.types.is_nested(values.type):
        return pa.array([None if item is None else json_rows.encode(item).decode() for item in values.to_pylist()])
    return values.cast(values.type.value_type) if pa.types.is_dictionary(values.type) else values
