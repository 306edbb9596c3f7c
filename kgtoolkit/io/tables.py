"""From a file or an object in memory to a table of cells."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.graph import KnowledgeGraph
from kgtoolkit.graph.conversion import dgl_to_frame
from kgtoolkit.io.formats import delimited, excel, graphml, json_rows, parquet, rdf
from kgtoolkit.io.table import EmptyTable, Table
from kgtoolkit.io.unpacking import ending, read_bytes

Reader = Callable[[bytes, str | None], list[Table]]

READERS: dict[str, Reader] = {
    **dict.fromkeys(("csv", "tsv", "txt"), delimited.read),
    **dict.fromkeys(("xlsx", "xlsm", "xls", "ods"), excel.read),
    "json": json_rows.read,
    **dict.fromkeys(("jsonl", "ndjson"), partial(json_rows.read, lines=True)),
    **dict.fromkeys(("parquet", "pq"), parquet.read),
    **{name: partial(rdf.read, syntax=syntax) for name, syntax in rdf.SYNTAXES.items()},
    "graphml": graphml.read,
}
_FORMAT_NAMES = {"excel": "xlsx", "turtle": "ttl", "ntriples": "nt", "nquads": "nq", "rdfxml": "rdf"}


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def describe(source: Any) -> str:
    if is_path(source):
        return "standard input" if str(source) == "-" else os.fspath(source)
    return f"the {type(source).__name__}"


@contextmanager
def reading(source: Any) -> Iterator[None]:
    """Names `source` in any error."""
    try:
        yield
    except KGError as error:
        raise type(error)(f"Cannot read {describe(source)}: {error}") from error
    except (UnicodeError, RecursionError) as error:
        raise KGError(f"Cannot read {describe(source)}: {error}.") from error


def nearest_files(path: Path, *others: str) -> str:
    """A sentence that suggests files beside a missing `path`, or `others`; empty if none is near."""
    names = [sibling.name for sibling in path.parent.glob("*")]
    _, found, suggestion = str(unknown_name("file", path.name, [*names, *others])).partition(" Did you mean")
    return found + suggestion


def read_table(
    source: Any,
    suits: Callable[[list[str]], Any],
    encoding: str | None = None,
    format: str | None = None,
    read_text: Reader = delimited.read,
) -> Table:
    """Of a file with several tables, the first whose header `suits`, else the longest."""
    tables = _read_file(os.fspath(source), encoding, format, read_text) if is_path(source) else [_convert(source)]
    if not (filled := [table for table in tables if len(table.cells)]):
        left_out = "".join(f" ({note})" for table in tables for note in table.notes if "literal" in note)
        raise EmptyTable(f"it is empty{left_out}.")
    if len(filled) == 1:
        return filled[0]
    suited = (table for table in filled if any(map(suits, [table.header or [], *table.cells[:20].to_numpy().tolist()])))
    chosen = next(suited, max(filled, key=lambda table: len(table.cells)))
    chosen.notes.append("not read: " + ", ".join(table.notes[0] for table in filled if table is not chosen))
    return chosen


def _read_file(source: str, encoding: str | None, format: str | None, read_text: Reader) -> list[Table]:
    if format is not None:
        format = format.lower().lstrip(".").replace("-", "")
        if (format := _FORMAT_NAMES.get(format, format)) not in READERS:
            raise unknown_name("format", format, READERS)
    if source != "-" and not (path := Path(source).expanduser()).exists():
        raise KGError(f"there is no such file.{nearest_files(path)}")
    content, name = read_bytes(source)
    reader = READERS.get(format or ending(name), delimited.read)
    return (read_text if reader is delimited.read else reader)(content, encoding) if content else []


def _convert(source: Any) -> Table:
    if isinstance(source, pd.DataFrame):
        return Table.from_frame(source, "a table")
    if isinstance(source, KnowledgeGraph):
        return Table.from_frame(source.to_pandas(), "a graph")
    # Whoever holds such a graph has imported its library.
    if "networkx" in sys.modules and isinstance(source, sys.modules["networkx"].Graph):
        return graphml.from_networkx(source, "a networkx graph")
    if "dgl" in sys.modules and isinstance(source, sys.modules["dgl"].DGLGraph):
        return Table.from_frame(dgl_to_frame(source), "a DGL graph")
    if not pd.api.types.is_list_like(source) or isinstance(source, dict):
        raise KGError("give a path, a DataFrame, a list of triples, or a networkx or DGL graph.")
    rows = source.tolist() if hasattr(source, "tolist") else list(source)
    if rows and isinstance(rows[0], dict):
        return Table.from_frame(pd.DataFrame(rows, dtype=object), "rows")
    return Table.from_rows([row if pd.api.types.is_list_like(row) else [row] for row in rows], ["rows"])
