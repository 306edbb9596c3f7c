"""Results on standard output, or in a file."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kgtoolkit.cli.reading import Command
from kgtoolkit.errors import KGError
from kgtoolkit.notices import notify, printable

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("table", "json", "jsonl", "csv", "tsv", "parquet", "nt")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")


@dataclass(frozen=True)
class Output:
    format: str = "table"
    path: Path | None = None


def output_options(command: Command) -> Command:
    """Passes `output`, for `emit_rows`. It is checked first, so that a slip does not cost the command's work."""

    @json_option
    @click.option("--format", type=click.Choice(FORMATS), help="By default a table, or what the ending of FILE says.")
    @click.option("--output", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Write to FILE.")
    @wraps(command)
    def with_output(*args: Any, as_json: bool, format: str | None, output: Path | None, **kwargs: Any) -> Any:
        if as_json and format not in (None, "json"):
            raise KGError(f"Give --json or --format {format}, not both.")
        return command(*args, output=_checked("json" if as_json else format, output), **kwargs)

    return with_output


def _checked(format: str | None, path: Path | None) -> Output:
    if path is None or str(path) == "-":
        if format == "parquet" and sys.stdout.isatty():
            raise KGError("Parquet is not text. Name a file with --output.")
        return Output(format or "table")
    from kgtoolkit.io.writing import output_format

    if not path.parent.is_dir():
        raise KGError(f"Cannot write {path}: there is no folder {path.parent}.")
    return Output(format or output_format(path), path)


def emit_rows(frame: "pd.DataFrame", output: Output) -> None:
    from kgtoolkit.io.writing import WRITERS, write_table

    if output.path:
        write_table(frame, output.path, output.format)
        notify(f"Wrote {len(frame):,} rows to {output.path}.")
        return
    stream = BytesIO()
    WRITERS[output.format](frame, stream)
    content = stream.getvalue()
    if sys.stdout.isatty():
        lines = content.decode().split("\n")
        content = "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines).encode()
    click.echo(content, nl=False)


def emit_record(record: Mapping[str, Any], as_json: bool) -> None:
    from kgtoolkit.io.formats import json_rows

    click.echo(json_rows.encode(dict(record)) if as_json else "\n".join(_record_lines(record)))


def _record_lines(record: Mapping[str, Any]) -> Iterator[str]:
    from kgtoolkit.io.formats.text_table import cell_text

    width = max((len(str(key)) for key in record), default=0)
    for key, value in record.items():
        if isinstance(value, Mapping):
            yield cell_text(key)
            yield from (f"  {line}" for line in _record_lines(value))
        else:
            yield f"{cell_text(key):<{width}}  {cell_text(value)}".rstrip()
