"""Which columns hold head, relation and tail. Where the table leaves that open, the error names the option to give."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.io import headers, layout
from kgtoolkit.io.table import Table

Columns = str | Sequence[str | int] | None
BLANK = "?"
_ID_MARK = re.compile(r"[\d/:]")


class Known(NamedTuple):
    """Names from elsewhere, which tell data from a header and a relation from an entity."""

    entities: pd.Index = pd.Index([], dtype="string")
    relations: pd.Index = pd.Index([], dtype="string")


def find_columns(table: Table, columns: Columns, header: bool | None, known: Known) -> list[int]:
    """The positions of head, relation and tail, or of head and tail alone. Only data rows stay in `table`."""
    wanted = _parse(columns)
    if table.header is None:
        _find_start(table, wanted, header, known)
    width = layout.checked_width(table)
    if wanted:
        chosen = [_position(table, column, width) for column in wanted]
        if len(set(chosen)) < len(chosen):
            raise KGError("--columns names one column twice.")
    else:
        chosen = _by_header(table, width) or _by_content(table, width, known)
    if table.header is None and header is None:
        _check_first_row(table, chosen, known)
    elif table.header and header is not True and not wanted and len(chosen) == 3:
        _check_header(table, chosen[1])
    _note_choice(table, chosen, width)
    return chosen


def _parse(columns: Columns) -> list[str]:
    wanted = [str(column).strip() for column in (columns.split(",") if isinstance(columns, str) else columns or ())]
    if columns is not None and len(wanted) not in (2, 3):
        raise KGError("--columns takes head, relation and tail, such as 1,3,2, or head and tail alone.")
    return wanted


def _find_start(table: Table, wanted: list[str], header: bool | None, known: Known) -> None:
    names = {name.casefold() for name in wanted if not name.isdecimal()}

    def is_header(row: list[str]) -> bool:
        if names:
            return names <= {cell.casefold() for cell in row}
        if (found := headers.triple_columns(row)) is None:
            return False
        if found[1] is None and found[::2] == (0, 2):
            # `start, precedes, end` is a fact if other rows have that relation.
            return (
                row[1] not in known.relations and ((table.cells[1] == row[1]) & (table.cells[0] != row[0])).sum() == 0
            )
        return True

    has_header = header is not False and layout.find_header(table, is_header)
    layout.skip_comments(table)
    if not has_header:
        layout.skip_titles(table)
        if len(table.cells) and (header or (header is None and (names or _starts_with_header(table)))):
            layout.take_header(table)


def _starts_with_header(table: Table) -> bool:
    """Whether the first row has a blank above an index, or has usual names that no row below it has."""
    first, below = table.row(0), layout.sample(table)[1:]
    if not first[0]:
        return len(below) > 0 and layout.is_counter(table.cells[0][1:])
    return sum(map(headers.is_usual, first)) >= 2 and not below.isin(list(filter(None, first))).any(axis=None)


def _position(table: Table, column: str, width: int) -> int:
    if column.isdecimal():
        if not 1 <= int(column) <= width:
            raise KGError(f"--columns names column {column}, but the columns are numbered 1 to {width}.")
        return int(column) - 1
    if table.header is None:
        raise KGError(f"--columns names {column!r}, but there is no header. Give positions, such as 1,3,2.")
    if column in table.header:
        return table.header.index(column)
    if column.casefold() not in (folded := [name.casefold() for name in table.header]):
        raise unknown_name("column", column, filter(None, table.header))
    return folded.index(column.casefold())


def _name(table: Table, column: int) -> str:
    return (table.header and table.header[column]) or str(column + 1)


def _ambiguous(table: Table, problem: str, *choices: Sequence[int]) -> KGError:
    options = " or ".join("--columns " + ",".join(str(column + 1) for column in choice) for choice in choices)
    header = f"The header is {', '.join(table.header[:20])}" if table.header else f"See {table.show(0)}"
    return KGError(f"{problem} {header}. Name the head, relation and tail columns, such as {options}.")


def _candidates(table: Table, width: int) -> list[int]:
    """The columns, without empty ones and a leading index."""
    columns = [column for column in range(width) if table.filled[column].any()]
    if len(columns) < 3:
        # An empty column between or after two others is a missing cell, not an edge list.
        return list(range(columns[0], width))
    while len(columns) > 2:
        name = headers.normal(table.header[columns[0]]) if table.header else None
        first = table.cells[columns[0]]
        is_unnamed = name in ("", "unnamed0", "index") and layout.is_numeric(first)
        if not is_unnamed and not (len(columns) > 3 and (layout.is_counter(first) or layout.is_counter(first[1:]))):
            break
        columns.pop(0)
    return columns


def _by_header(table: Table, width: int) -> list[int] | None:
    if table.header is None or (found := headers.triple_columns(table.header)) is None:
        return None
    head, relation, tail = found
    names = list(map(headers.normal, table.header))
    if any(column is not None and table.header.count(table.header[column]) > 1 for column in found):
        raise _ambiguous(table, "two columns have the same name.", [column for column in found if column is not None])
    if relation is not None:
        return [head, relation, tail]
    others = [column for column in _candidates(table, width) if column not in found and names[column] != "id"]
    if len(others) == 1 and head < others[0] < tail:
        return [head, others[0], tail]
    if texts := [column for column in others if not layout.is_numeric(layout.sample(table)[column])]:
        raise _ambiguous(table, "no column has a usual name for the relation.", [head, texts[0], tail], [head, tail])
    return [head, tail]


def _by_content(table: Table, width: int, known: Known) -> list[int]:
    columns = _candidates(table, width)
    if len(columns) < 2:
        raise KGError(f"{table.show(0)} has one cell. A row needs head, relation and tail, with a separator between.")
    named = [column for column in columns if table.header and headers.is_relation(table.header[column])]
    if len(columns) == 2:
        if named:
            raise _ambiguous(table, "it has a relation column, but only one other.", columns)
        return columns
    rows = layout.sample(table)
    rows = rows[(rows[columns[:3]] != "").all(axis=1)] if len(rows) > 1 else rows
    first, middle, last = chosen = columns[:3]
    orders = {middle: chosen, last: [first, last, middle], first: [middle, first, last]}
    names = {column: set(rows[column].unique()) - {BLANK} for column in chosen}
    relations = set(known.relations)
    hits = {column: len(names[column] & relations) / max(len(names[column]), 1) for column in orders}
    if hits[middle] > 0.5 or not names[middle]:
        return chosen
    if hits[best := max(hits, key=hits.__getitem__)] > 0.5 and not rows[best].isin(known.entities).any():
        return orders[best]
    # Heads and tails share names, while relations are few and keep to their own column.
    ends_share = len(names[first] & names[last])
    for suspect, other in ((last, first), (first, last)):
        count, middle_count = len(names[suspect]), len(names[middle])
        if len(names[middle] & names[other]) > ends_share:
            is_likelier = count <= middle_count or (not ends_share and 3 * middle_count > len(names[other]))
        elif suspect == last:
            is_likelier = not ends_share and 0 < count < middle_count and (len(rows) >= 6 or count < len(names[other]))
        else:  # It takes more, as a sorted file may well start with a few heads that have many relations.
            is_likelier = not ends_share and 0 < 3 * count <= middle_count and len(rows) >= 6
        if is_likelier or (suspect in named and middle not in named):
            problem = f"the relation seems to be column {suspect + 1}, not the middle one."
            raise _ambiguous(table, problem, orders[suspect], chosen)
    extra = [column for column in columns[3:] if not layout.is_numeric(rows[column][1:])]
    if extra and not (ends_share and len(names[middle]) <= min(len(names[first]), len(names[last]))):
        raise _ambiguous(table, f"it has {len(columns)} columns, and no usual header names.", chosen)
    return chosen


def _check_first_row(table: Table, chosen: list[int], known: Known) -> None:
    """A header is unlike the rows below: its cells occur nowhere else, though theirs do or look like ids."""
    rows = table.cells[chosen]
    first = rows.iloc[0].tolist()
    # pandas heads unnamed columns with their numbers.
    are_ids = (
        first[0].isdecimal()
        and first[-1].isdecimal()
        and (first != ["0", "1", "2"] or layout.is_numeric(rows[chosen[0]]))
    )
    if len(rows) < 2 or "" in first or BLANK in first or are_ids:
        return
    if any(cell in known.entities or cell in known.relations for cell in first):
        return
    if any(rows[column][1:].isin(first).any() for column in chosen):
        return
    rest = rows[1 : layout.SAMPLE_ROWS]
    cells = pd.concat([rest[column] for column in chosen])
    familiar = cells.duplicated(keep=False) | cells.isin(known.entities) | cells.isin(known.relations)
    linked = np.asarray(familiar, bool).reshape(len(chosen), -1).any(axis=0)
    above_ids = not _ID_MARK.search("".join(first)) and any(
        rest[column].str.contains(_ID_MARK.pattern).all() for column in chosen
    )
    if (linked.mean() >= 0.9 and len(rest) >= 3) or above_ids or any(map(headers.is_usual, first)):
        raise KGError(f"{table.show(0)} may be a header. Give --header if it is, or --no-header if it is a fact.")


def _check_header(table: Table, relation: int) -> None:
    """pandas takes the first fact of a file with no header for column names."""
    name = _name(table, relation)
    if not headers.is_usual(name) and (layout.sample(table)[relation] == name).any():
        raise KGError(f"its column names look like a fact, as {name!r} is a relation. If they are not, give --header.")


def _note_choice(table: Table, chosen: list[int], width: int) -> None:
    roles = "head, relation, tail" if len(chosen) == 3 else "head, tail (one relation)"
    if table.header is None:
        table.notes.append("no header")
    names = [_name(table, column) for column in chosen]
    if ", ".join(names) != roles:
        table.notes.append(f"{roles} from columns {', '.join(names)}")
    if ignored := [_name(table, column) for column in range(width) if column not in chosen]:
        table.notes.append(f"ignored columns {', '.join(ignored[:20])}{', ...' * (len(ignored) > 20)}")
