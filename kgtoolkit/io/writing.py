"""Tables into files."""

import gzip
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.files import atomic_write
from kgtoolkit.io.formats import delimited, json_rows, parquet, rdf, text_table

WRITERS: dict[str, Callable[[pd.DataFrame, Any], None]] = {
    "csv": partial(delimited.write, separator=","),
    "tsv": partial(delimited.write, separator="\t"),
    "json": json_rows.write,
    "jsonl": json_rows.write_lines,
    "parquet": parquet.write,
    "nt": rdf.write,
    "table": text_table.write,
}
_OTHER_ENDINGS = {"txt": "tsv", "ndjson": "jsonl", "pq": "parquet", "ttl": "nt"}


def output_format(path: Path) -> str:
    ending = Path(path.name.lower().removesuffix(".gz")).suffix.removeprefix(".")
    if (format := _OTHER_ENDINGS.get(ending, ending)) not in WRITERS:
        raise KGError(
            f"Cannot tell a format from the name {path}. End it in .csv, .tsv, .json, .jsonl, .parquet or .nt."
        )
    return format


def write_table(frame: pd.DataFrame, path: str | Path, format: str | None = None) -> None:
    """Writes all of `frame` or nothing, in `format` or the one that the ending names, gzipped if that is `.gz`."""
    path = Path(path).expanduser()
    if (format := format or output_format(path)) not in WRITERS:
        raise unknown_name("format", format, WRITERS)
    with atomic_write(path) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() == ".gz":
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                WRITERS[format](frame, packed)
        else:
            WRITERS[format](frame, file)
