"""Where a table's rows start and end: title rows, comments, the header, and rows of the wrong length."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from kgtoolkit.io.table import EmptyTable, Table

TITLE_ROWS = 30
SAMPLE_ROWS = 100_000


def sample(table: Table) -> pd.DataFrame:
    """Evenly spread rows, enough to tell what the columns are like."""
    return table.cells.iloc[:: len(table.cells) // SAMPLE_ROWS + 1]


def last_filled(table: Table) -> np.ndarray:
    """How many cells each row has, up to its last filled one."""
    return table.filled.shape[1] - table.filled.to_numpy()[:, ::-1].argmax(axis=1)


def usual(counts: np.ndarray) -> int:
    """The commonest count, or the largest of those."""
    frequencies = np.bincount(counts, minlength=1)
    return len(frequencies) - 1 - int(frequencies[::-1].argmax())


def is_numeric(column: pd.Series) -> bool:
    return bool(column.str.fullmatch(r"[-+]?[\d.,]*([eE][-+]?\d+)?").all())


def is_counter(column: pd.Series) -> bool:
    """Whether it numbers the rows from 0 or 1."""
    first = column[:SAMPLE_ROWS].tolist()
    return any(first == list(map(str, range(start, start + len(first)))) for start in (0, 1))


def skip(table: Table, rows: np.ndarray, what: str) -> None:
    if len(found := np.flatnonzero(rows)):
        others = f" and {len(found) - 1:,} more" if len(found) > 1 else ""
        table.notes.append(f"skipped {table.show(found[0])}{others} as {what}")
        table.keep(~rows)


def find_header(table: Table, is_header: Callable[[list[str]], Any]) -> bool:
    """Takes the first row that `is_header`, near the top, and skips the titles above it."""
    top = table.cells[:TITLE_ROWS].to_numpy().tolist()
    position = next((position for position, row in enumerate(top) if is_header(row)), None)
    if position is None:
        return False
    below = set(sample(table).loc[table.cells.index[position] + 1 :].to_numpy().ravel()) - {""} if position else set()
    titles = np.zeros(len(table.cells), bool)
    # Sorting a file moves its header down, below rows that are data.
    titles[:position] = [below.isdisjoint(row) or sum(map(bool, row)) == 1 for row in top[:position]]
    skip(table, titles, "a title")
    take_header(table, position - int(titles.sum()))
    return True


def skip_titles(table: Table) -> None:
    """Where no header marks their end: lone cells at the top, unless the cell is a name further down."""
    titles = np.zeros(len(table.cells), bool)
    has_columns = bool((table.filled[: 10 * TITLE_ROWS].sum(axis=1) > 1).any())
    for position, row in enumerate(table.cells[:TITLE_ROWS].to_numpy().tolist()):
        first, *others = filter(None, row)
        if others or not has_columns or (table.cells == first).sum().sum() > 1:
            break
        titles[position] = True
    skip(table, titles, "a title")


def take_header(table: Table, position: int = 0) -> None:
    header, number = table.row(position), table.cells.index[position]
    width = int(last_filled(table)[position])
    table.keep(np.arange(len(table.cells)) != position)
    # Files joined end to end repeat it.
    repeats = np.array(table.cells[width - 1] == header[width - 1], bool)
    repeats[repeats] = (table.cells[repeats] == header).all(axis=1)
    skip(table, repeats, "a repeat of the header")
    table.header = header[:width]
    if len(table.cells) and usual(last_filled(table)) == width + 1 and is_counter(table.cells[0]):
        table.header.insert(0, "")  # R gives its row names no header cell.
    table.notes.append(f"header on {table.unit} {number}")


def skip_comments(table: Table) -> None:
    """`#tag` can be a name, and so can `# 1` if the next cell is one that other rows have."""
    marked = np.array(table.cells[0].str.startswith("#"), bool)
    if marked.any():
        rows, second = table.cells[marked], min(1, table.cells.shape[1] - 1)
        is_prose = rows[0].str.match("#+( |$)") & ~rows[second].isin(table.cells[second][~marked].unique())
        marked[marked] = is_prose | (table.filled[marked].sum(axis=1) == 1)
        skip(table, marked, "a comment")


def checked_width(table: Table) -> int:
    """The number of columns. Refuses a table with no rows, or with cells past its end."""
    if table.cells.empty:
        raise EmptyTable("it has no rows of data.")
    lengths = last_filled(table)
    width = usual(lengths) if table.header is None else len(table.header)
    if table.header is None and table.widths is not None:
        # Where rows end in an empty cell, the last column is one that is often left blank.
        width = min(int(lengths.max()), max(width, usual(table.widths[table.cells.index].to_numpy())))
    has = "the other rows have" if table.header is None else "the header has"
    table.refuse(lengths > width, f"has more cells than the {width} that {has}. Quote a name that holds the separator.")
    return width
