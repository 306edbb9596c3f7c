"""train and recipe."""

from typing import Any

import click

import kgtoolkit as kg
from kgtoolkit import recipes
from kgtoolkit.cli.computing import as_team, compute_options
from kgtoolkit.cli.options import relation_option, together
from kgtoolkit.cli.output import emit_record, json_option
from kgtoolkit.cli.reading import nodes_option, reading_options

_INTERRUPTED = 130
_NOT_SETTINGS = (
    "data",
    "model",
    "out",
    "seed",
    "time_limit",
    "resume",
    "overwrite",
    "start_from",
    "loading",
    "name",
    "device",
    "threads",
)


def parse_settings(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        key, equals, value = map(str.strip, pair.partition("="))
        key = key.replace("-", "_")
        if not equals:
            raise click.BadParameter(f"{pair!r} should read key=value, as in dim=64.")
        if key in _NOT_SETTINGS:
            raise click.BadParameter(f"{key} is not a setting. See --help for its option.")
        settings[key] = value
    return settings


_training_options = together(
    click.option("--out", required=True, metavar="RUN", help="The folder to save the run in."),
    click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        callback=parse_settings,
        help="A setting of the model. Repeatable.",
    ),
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Decides the split and the training.  [default: 0]"),
    click.option("--time-limit", metavar="TIME", help="Stop by then, with the best model so far: 90s, 10m, 1h30m."),
    click.option("--resume", is_flag=True, help="Go on from the run's last whole epoch."),
    click.option("--overwrite", is_flag=True, help="Replace the run that the folder holds."),
    compute_options,
    json_option,
    as_team,
)


def _report(run: "kg.Run", out: str, as_json: bool) -> None:
    record = run.outcome.record
    summary = {"run": out, "model": run.model_name, "stopped": record.stop, "best_epoch": record.best_epoch}
    chosen = {"summary": record.summary} if record.summary and as_json else {}
    emit_record(summary | chosen | ({"split": "valid", **record.validation} if record.validation else {}), as_json)
    if record.stop == "interrupted":
        raise click.exceptions.Exit(_INTERRUPTED)


@click.command()
@click.argument("data")
@click.option(
    "--model",
    metavar="NAME",
    help="auto, paths, hogrn, mines, or a baseline: grail, tact, compile, transe, distmult, complex, conve, rotate,"
    " tucker, rgcn, wgcn, compgcn.  [default: auto]",
)
@_training_options
@click.option("--start-from", metavar="RUN", help="Begin with this run's weights, after the graph has grown.")
@relation_option
@nodes_option
@reading_options
def train(
    data: str,
    relation: tuple[str, ...] | None,
    nodes: str | None,
    reading: dict[str, Any],
    settings: dict[str, Any],
    as_json: bool,
    **options: Any,
) -> None:
    """Train a model, and save it as a run.

    DATA is a file of triples, a folder of splits or a catalogue name. Ctrl-C keeps the best model so far.
    """
    _report(
        kg.train(data, loading={"nodes": nodes, "relation": relation, **reading}, **options, **settings),
        options["out"],
        as_json,
    )


class _Recipes(click.Group):
    """One command for each recipe file."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return recipes.recipe_names()

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        @click.command(cmd_name, help=recipes.recipe(cmd_name).description)
        @_training_options
        def run(settings: dict[str, Any], as_json: bool, **options: Any) -> None:
            given = {key: value for key, value in options.items() if value is not None}
            _report(kg.run_recipe(cmd_name, **given, **settings), options["out"], as_json)

        return run


@click.group(cls=_Recipes, subcommand_metavar="NAME --out RUN [OPTIONS]")
def recipe() -> None:
    """Train a model on a benchmark with tuned settings."""
