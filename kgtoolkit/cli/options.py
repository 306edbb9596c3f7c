"""Options that several commands on runs share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import kgtoolkit as kg

if TYPE_CHECKING:
    import pandas as pd

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def repeatable(*names: str, metavar: str, help: str) -> Decorator:
    """Gives None, as the library expects, when it is not used."""
    return click.option(
        *names, metavar=metavar, multiple=True, callback=lambda _, __, values: values or None, help=help
    )


def top_option(default: int, what: str) -> Decorator:
    return click.option("--top", type=click.IntRange(1), default=default, show_default=True, help=f"How many {what}.")


relation_option = repeatable(
    "--relation", metavar="NAME", help="When one file is split, hold out only this relation. Repeatable."
)
run_argument = click.argument("folder", metavar="RUN")
graph_options = together(
    click.option("--graph", metavar="FILE", help="Reason over these facts instead of the run's own."),
    click.option("--add", metavar="FILE", help="Reason over these facts as well."),
)
candidate_options = together(
    repeatable("--type", "types", metavar="TYPE", help="Only answers of this type, from the node table. Repeatable."),
    click.option("--candidates", metavar="FILE", help="Only answers named in this file, one a line."),
)


def read_files(run: "kg.Run", reading: dict[str, Any], **files: str | None) -> dict[str, "pd.DataFrame"]:
    """Each triples file that was given, read with the command's reading options."""
    return {
        key: path
        if Path(path).is_dir() and key in ("graph", "add")
        else kg.read_triples(path, graph=run.data.graph, **reading)
        for key, path in files.items()
        if path is not None
    }
