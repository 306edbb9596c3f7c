"""The options that say how to read a file of triples."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

Command = Callable[..., Any]

nodes_option = click.option("--nodes", metavar="FILE", help="A table of entities: id, readable name, type.")


def reading_options(command: Command) -> Command:
    """Passes `reading`: keywords for `load` and `read_triples`."""

    @click.option("--columns", metavar="H,R,T", help="The head, relation and tail columns, by name or position from 1.")
    @click.option("--header/--no-header", default=None, help="Whether the first row names the columns.")
    @click.option("--encoding", metavar="NAME", help="Of a text file that is not UTF-8, such as cp1252 or utf-16.")
    @click.option("--input-format", metavar="NAME", help="In place of the file's ending: csv, xlsx, jsonl, ttl, ...")
    @wraps(command)
    def with_reading(
        *args: Any,
        columns: str | None,
        header: bool | None,
        encoding: str | None,
        input_format: str | None,
        **kwargs: Any,
    ) -> Any:
        reading = {"columns": columns, "header": header, "encoding": encoding, "format": input_format}
        return command(*args, reading=reading, **kwargs)

    return with_reading
