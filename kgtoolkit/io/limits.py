"""Sizes far above those of real files. Past them, reading stops before memory runs out."""

from kgtoolkit.errors import KGError

UNPACKED_BYTES = 8 * 2**30
# A small file that unpacks to more than both of these is refused long before UNPACKED_BYTES.
EXPANSION = 200
BYTES_AT_ANY_EXPANSION = 256 * 2**20
NAME_CHARACTERS = 10_000
ROWS = 100_000_000
COLUMNS = 5_000
CELLS = 1_000_000_000
SHEET_CELLS = 50_000_000


def unpacked_bytes(packed: int) -> int:
    return min(UNPACKED_BYTES, max(BYTES_AT_ANY_EXPANSION, EXPANSION * packed))


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise KGError(f"it is over the limit of {limit:,} {what}.")


def check_unpacked(size: int, packed: int) -> None:
    check(size, unpacked_bytes(packed), "bytes, once unpacked, for a file of its size")


def check_shape(rows: int, columns: int) -> None:
    check(rows, ROWS, "rows")
    check(columns, COLUMNS, "columns")
    check(rows * columns, CELLS, "cells")
