"""Reading one table of triples."""

import re
from dataclasses import dataclass
from typing import Any

import pandas as pd

from kgtoolkit.graph import COLUMNS, KnowledgeGraph
from kgtoolkit.graph.conversion import DEFAULT_RELATION
from kgtoolkit.io import headers, layout, limits
from kgtoolkit.io.columns import Columns, Known, find_columns
from kgtoolkit.io.table import EmptyTable, Table
from kgtoolkit.io.tables import describe, is_path, read_table, reading
from kgtoolkit.notices import notify


@dataclass(frozen=True)
class Triples:
    """Rows of names, how they were read, and the node table if the source has one in it."""

    frame: pd.DataFrame
    how: str
    nodes: pd.DataFrame | None = None


def read_triples(
    source: Any,
    *,
    columns: Columns = None,
    header: bool | None = None,
    encoding: str | None = None,
    format: str | None = None,
    graph: KnowledgeGraph | None = None,
) -> pd.DataFrame:
    """The `head`, `relation` and `tail` of each row, as text and in order. `graph` helps to tell the columns apart."""
    known = Known()
    if graph is not None:
        names, labels = graph.entities.names, graph.entities.labels
        known = Known(names if labels is None else names.append(labels), graph.relations.names)
    triples = parse_triples(source, known, columns=columns, header=header, encoding=encoding, format=format)
    if is_path(source):
        notify(f"Read {describe(source)}: {len(triples.frame):,} rows; {triples.how}.")
    return triples.frame


def parse_triples(
    source: Any,
    known: Known,
    *,
    columns: Columns = None,
    header: bool | None = None,
    encoding: str | None = None,
    format: str | None = None,
) -> Triples:
    if header is None and isinstance(source, list | tuple | set | pd.DataFrame):
        header = False
    with reading(source):
        table = read_table(source, headers.triple_columns, encoding, format)
        chosen = find_columns(table, columns, header, known)
        if table.header:
            # An export of nodes and edges together has rows with none of the three.
            layout.skip(table, ~table.filled[chosen].any(axis=1).to_numpy(), "having no head, relation or tail")
        if table.cells.empty:
            raise EmptyTable("it has no rows of data.")
        _check_cells(table, chosen, trust_short_rows=columns is not None)
    _separate_id_spaces(table, chosen[0], chosen[-1], known)
    frame = table.cells[chosen].reset_index(drop=True)
    if len(chosen) == 2:
        only = known.relations[0] if len(known.relations) == 1 else DEFAULT_RELATION
        frame.insert(1, "relation", pd.Series(only, frame.index, "string"))
    nodes = _described_ends(table, chosen[0], chosen[-1]) if table.nodes is None else table.nodes
    return Triples(frame.set_axis(COLUMNS, axis=1), "; ".join(table.notes), nodes)


def _check_cells(table: Table, chosen: list[int], trust_short_rows: bool) -> None:
    table.refuse(~table.filled[chosen].all(axis=1), "lacks its head, relation or tail. Fill it in, or remove it.")
    if table.widths is not None and not trust_short_rows:
        width = len(table.header) if table.header else layout.usual(layout.last_filled(table))
        positions = ",".join(str(column + 1) for column in chosen)
        table.refuse(
            table.widths[table.cells.index] < width,
            f"has fewer than {width} cells, so they may be in the wrong columns. "
            f"If only its last cells are missing, give --columns {positions}.",
        )
    for column in chosen:
        too_long = table.cells[column].str.len() > limits.NAME_CHARACTERS
        table.refuse(too_long, f"has a name over the limit of {limits.NAME_CHARACTERS:,} characters.")


def _separate_id_spaces(table: Table, head: int, tail: int, known: Known) -> None:
    """Under Neo4j's `:START_ID(Person)` and `:END_ID(Film)`, one id in both columns stands for two entities.

    A further file of the same graph follows the `known` names, whether or not its own ids collide.
    """
    found = [re.search(r"_ID\((.+)\)$", table.header[end]) for end in (head, tail)] if table.header else []
    spaces = [space[1] for space in found if space]
    if len(set(spaces)) != 2:
        return
    if len(known.entities):
        prefixed = known.entities.str.startswith(tuple(f"{space}:" for space in spaces)).any()
    else:
        prefixed = table.cells[head].isin(table.cells[tail]).any()
    if prefixed and not table.cells[head].isin(known.entities).any():
        for end, space in zip((head, tail), spaces, strict=True):
            table.cells[end] = f"{space}:" + table.cells[end]
        table.notes.append(f"ids prefixed with {spaces[0]}: and {spaces[1]}:, as both use the same ones")


def _described_ends(table: Table, head: int, tail: int) -> pd.DataFrame | None:
    if not table.header or not (roles := headers.described_ends(table.header, head, tail)):
        return None
    table.notes.append(f"entity {' and '.join(f'{role}s' for role in roles)} taken from their columns")
    pairs = {"id": (head, tail), **roles}
    nodes = {role: pd.concat([table.cells[end] for end in ends], ignore_index=True) for role, ends in pairs.items()}
    return pd.DataFrame(nodes).drop_duplicates("id")
