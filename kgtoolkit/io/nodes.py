"""Reading node tables and lists of names."""

from functools import partial
from typing import Any

import pandas as pd

from kgtoolkit.errors import KGError
from kgtoolkit.io import headers, layout
from kgtoolkit.io.formats import delimited
from kgtoolkit.io.table import Table
from kgtoolkit.io.tables import describe, is_path, read_table, reading
from kgtoolkit.io.unpacking import ending
from kgtoolkit.notices import notify

_ROLES = ("id", "name", "type")


def _is_header(row: list[str]) -> bool:
    found = headers.node_columns(row)
    return len(found) >= 2 or ("id" in found and sum(map(bool, row)) > 1)


def read_nodes(source: Any, *, encoding: str | None = None) -> pd.DataFrame:
    """One row for each `id`, with `name` and `type` where the table has them: in that order, if it has no header."""
    with reading(source):
        table = read_table(source, _is_header, encoding, read_text=partial(delimited.read, separators="\t;,|"))
        if table.header is None and not layout.find_header(table, _is_header):
            layout.skip_comments(table)
            layout.skip_titles(table)
        roles = _node_columns(table, layout.checked_width(table))
        table.refuse(~table.filled[roles["id"]], "has no id.")
        nodes = table.cells[list(roles.values())].set_axis(list(roles), axis=1)
        table.refuse(nodes.duplicated("id") & ~nodes.duplicated(), "repeats an id with another name or type.")
    if is_path(source):
        found = ", ".join(
            f"{role} from column {table.header[at] if table.header else at + 1}" for role, at in roles.items()
        )
        notify(f"Read {describe(source)}: {len(nodes):,} nodes; {'; '.join(table.notes)}; {found}.")
    return nodes.drop_duplicates().reset_index(drop=True)


def _node_columns(table: Table, width: int) -> dict[str, int]:
    found = headers.node_columns(table.header or [])
    if not found and width <= len(_ROLES):
        found = dict(zip(_ROLES, range(width), strict=False))
    elif found and "id" not in found:
        first = next(column for column, name in enumerate(table.header or []) if name)
        if first not in found.values():
            found["id"] = first
        elif "name" in found:
            found["id"] = found.pop("name")
    if "id" not in found or len(found) < 2:
        raise KGError("a node table needs an id and a name or a type. Head its columns id, name and type.")
    return {role: found[role] for role in _ROLES if role in found}


def read_names(source: Any, *, encoding: str | None = None) -> list[str]:
    """Names, one a line, or a table's only column, or its `id` or `name` column."""
    # Outside a CSV file, a comma is part of the name.
    separators = ",;\t" if is_path(source) and ending(str(source)) == "csv" else "\t"
    with reading(source):
        table = read_table(source, _is_header, encoding, read_text=partial(delimited.read, separators=separators))
        if table.header is None and is_path(source):
            first = table.row(0)
            if not layout.find_header(table, _is_header) and headers.node_columns(first).keys() & {"id", "name"}:
                layout.take_header(table)
        width, found = layout.checked_width(table), headers.node_columns(table.header or [])
        column = found.get("id", found.get("name", 0 if width == 1 else None))
        if column is None:
            raise KGError("it has several columns. Give one name a line, or head the column of names id or name.")
        table.refuse(~table.filled[column], "has no name.")
    if table.header and is_path(source):
        notify(f"Read {describe(source)}: {len(table.cells):,} names, below the header {table.header[column]!r}.")
    return table.cells[column].tolist()
