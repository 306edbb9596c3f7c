"""Excel and OpenDocument workbooks: a table for each sheet."""

import re
import zipfile
import zlib
from functools import reduce
from io import BytesIO
from typing import Any

from kgtoolkit.errors import KGError
from kgtoolkit.io import limits
from kgtoolkit.io.formats import import_extra
from kgtoolkit.io.table import Table


def read(content: bytes, encoding: str | None) -> list[Table]:
    calamine = import_extra("python_calamine", "excel")
    try:
        if content.startswith(b"PK"):
            _check_size(zipfile.ZipFile(BytesIO(content)), len(content))
        book = calamine.CalamineWorkbook.from_filelike(BytesIO(content))
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise KGError(f"it is not a workbook, or is damaged ({error}).") from error
    return [
        Table.from_rows([[_as_shown(cell) for cell in row] for row in rows], [f"sheet {name!r}"])
        for name, rows in sheets.items()
    ]


def _as_shown(cell: Any) -> Any:
    """A workbook stores 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _check_size(archive: zipfile.ZipFile, packed: int) -> None:
    limits.check_unpacked(sum(member.file_size for member in archive.infolist()), packed)
    for name in filter(re.compile(r"worksheets/[^/]*\.xml$").search, archive.namelist()):
        # A sheet is held as a full grid, out to its farthest cell.
        sheet = archive.read(name)
        rows = max(map(int, re.findall(rb"""\br=["'][A-Z]+(\d{1,9})["'](?![^>]*/>)""", sheet)), default=0)
        letters = set(re.findall(rb"""\br=["']([A-Z]{1,9})\d+["'](?![^>]*/>)""", sheet))
        columns = max((reduce(lambda sum, letter: 26 * sum + letter - 64, word, 0) for word in letters), default=0)
        limits.check(rows * columns, limits.SHEET_CELLS, "cells in a sheet, counted out to its farthest cell")
