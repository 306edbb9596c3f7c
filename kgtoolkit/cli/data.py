"""The commands that need no model."""

from pathlib import Path
from typing import Any

import click

from kgtoolkit.cli.options import relation_option
from kgtoolkit.cli.output import Output, emit_record, emit_rows, json_option
from kgtoolkit.cli.reading import nodes_option, reading_options
from kgtoolkit.notices import notify

seed_option = click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Decides the split.")


@click.command()
@click.argument("data")
@relation_option
@seed_option
@nodes_option
@reading_options
@json_option
def inspect(data: str, reading: dict[str, Any], as_json: bool, **options: Any) -> None:
    """Show how DATA is read, its sizes, sparsity and leaks, and which model suits it.

    DATA is a file, a folder of splits, a catalogue name, demo, or - for standard input.
    """
    from kgtoolkit import io

    found = io.inspect(data, **options, **reading)
    if as_json:
        emit_record(found.to_dict(), as_json)
    else:
        click.echo(found)


@click.command()
@click.argument("file")
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="A new or empty folder.")
@relation_option
@click.option("--inductive", is_flag=True, help="Test on a second graph, with entities unseen in training.")
@click.option("--valid", type=float, metavar="SHARE", help="For validation. Default: 0.1, up to 10,000 facts.")
@click.option("--test", type=float, metavar="SHARE", help="For the test. Default: 0.1, up to 10,000 facts.")
@click.option("--keep", type=float, metavar="SHARE", help="Thin train to this share of its facts.")
@click.option("--degree", type=float, metavar="MEAN", help="Thin train until the mean out-degree is this.")
@seed_option
@nodes_option
@reading_options
@json_option
def split(file: str, out: Path, reading: dict[str, Any], as_json: bool, **options: Any) -> None:
    """Write FILE as a folder of train, valid and test. Train keeps every entity and relation."""
    from kgtoolkit import io
    from kgtoolkit.io.inspection import relation_counts, split_sizes

    data = io.split(file, out, **options, **reading)
    counts, sizes = relation_counts(data), split_sizes(data)
    if data.inference:
        counts = counts.join(relation_counts(data.inference).drop(columns="relation").add_prefix("inference_"))
        sizes |= {f"inference_{name}": size for name, size in split_sizes(data.inference).items()}
    notify(f"Wrote {out}: {', '.join(f'{size:,} {name}' for name, size in sizes.items())}.")
    if as_json:
        emit_record({"folder": str(out), **sizes, "per_relation": counts.to_dict("records")}, as_json)
    else:
        emit_rows(counts, Output())
