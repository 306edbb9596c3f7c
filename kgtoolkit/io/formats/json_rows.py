"""JSON Lines, and JSON that is a list of rows. A row is an object or an array."""

import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import msgspec
import pandas as pd

from kgtoolkit.errors import KGError
from kgtoolkit.io import headers, limits
from kgtoolkit.io.table import Table
from kgtoolkit.io.unpacking import decode

# Numbers stay as typed: 1e5 and 3.0 are names.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_VALUE_START = re.compile(r"[^\s\ufeff]")


def read(content: bytes, encoding: str | None, lines: bool = False) -> list[Table]:
    """Either form is read under either name. `lines` only decides that a lone flat array is a row, not a column."""
    values = list(_values(decode(content, encoding)))
    if len(values) == 1 and (tables := _document(values[0][1], lines)):
        return tables
    return [_table([row for _, row in values], "JSON Lines", numbers=[line for line, _ in values], unit="line")]


def _document(whole: Any, lines: bool) -> list[Table]:
    """The tables of a file that is one value; none if that value is a single row."""
    if isinstance(whole, list):
        return [] if lines and not (whole and isinstance(whole[0], dict | list)) else [_table(whole, "JSON")]
    if not isinstance(whole, dict):
        return []
    if headers.triple_columns([key for key, value in _flat(dict(whole)).items() if isinstance(value, str)]):
        return []
    lists = {key: rows for key, rows in whole.items() if isinstance(rows, list) and rows}
    if tables := [
        _table(rows, f"JSON list {key!r}") for key, rows in lists.items() if isinstance(rows[0], dict | list)
    ]:
        return tables
    if set(map(type, whole.values())) not in ({list}, {dict}):
        return []
    columns = {key: pd.Series(column, dtype=object) for key, column in whole.items()}
    limits.check_shape(sum(map(len, columns.values())), len(columns))
    return [Table.from_frame(pd.DataFrame(columns), "JSON columns")]


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line that it starts on."""
    line, start, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise KGError(f"line {error.lineno} is not JSON: {error.msg.lower()}, column {error.colno}.") from error
        yield line, value


def _table(rows: list[Any], note: str, **details: Any) -> Table:
    if not any(isinstance(row, dict) for row in rows):
        return Table.from_rows([row if isinstance(row, list) else [row] for row in rows], [note], **details)
    records = [_flat(row) if isinstance(row, dict) else {"value": str(row)} for row in rows]
    header = list(dict.fromkeys(key for record in records for key in record))
    limits.check_shape(len(records), len(header))
    return Table.from_rows([tuple(map(record.get, header)) for record in records], [note], header=header, **details)


def _flat(record: dict[str, Any]) -> dict[str, Any]:
    """{"start": {"id": 1}} as {"start.id": 1}."""
    for key in [key for key, value in record.items() if isinstance(value, dict)]:
        record.update({f"{key}.{inner}": value for inner, value in record.pop(key).items()})
    return record


def _builtin(value: Any) -> Any:
    if value is pd.NA:
        return None
    return value.tolist() if hasattr(value, "tolist") else str(value)


def encode(value: Any) -> bytes:
    """Strict JSON: NaN and infinities are null."""
    return msgspec.json.encode(value, enc_hook=_builtin)


def write(frame: pd.DataFrame, stream: BinaryIO) -> None:
    stream.write(encode(frame.to_dict("records")) + b"\n")


def write_lines(frame: pd.DataFrame, stream: BinaryIO) -> None:
    stream.writelines(encode(row) + b"\n" for row in frame.to_dict("records"))
