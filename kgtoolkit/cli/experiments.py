"""study and tune."""

from typing import Any

import click

import kgtoolkit as kg
from kgtoolkit.cli.computing import compute_options
from kgtoolkit.cli.options import relation_option
from kgtoolkit.cli.output import Output, emit_record, emit_rows, json_option
from kgtoolkit.cli.reading import nodes_option, reading_options
from kgtoolkit.cli.training import parse_settings
from kgtoolkit.studies import read_study, study_names, study_path, text


def _parse_seeds(context: click.Context, parameter: click.Parameter, seeds: str | None) -> list[int] | None:
    return (
        None if seeds is None else [click.IntRange(0, 2**32 - 1)(seed, parameter, context) for seed in seeds.split(",")]
    )


def _parse_only(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, list[str]]:
    only: dict[str, list[str]] = {}
    for pair in pairs:
        key, equals, values = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} should read key=value, as in data=nell23k.")
        only.setdefault(key.strip(), []).extend(map(str.strip, values.split(",")))
    return only


def _parse_fixed(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    settings = parse_settings(context, parameter, pairs)
    for key in settings.keys() & {other.name for other in context.command.params}:
        raise click.BadParameter(f"{key} is not a setting. See --help for its option.")
    return settings


settings_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parse_fixed,
    help="A setting for every run. Repeatable.",
)
seeds_option = click.option("--seeds", metavar="0,1,2", callback=_parse_seeds, help="In place of the study's own.")
only_option = click.option(
    "--only",
    multiple=True,
    metavar="KEY=A,B",
    callback=_parse_only,
    help="Run only these values of data, of variant or of a setting in the grid. Repeatable.",
)


class _ListsStudies(click.Command):
    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Bundled studies"):
            formatter.write_dl([(name, read_study(study_path(name)).description) for name in study_names()])


@click.command(cls=_ListsStudies)
@click.argument("source", metavar="NAME_OR_FILE")
@click.option(
    "--out", required=True, metavar="DIR", help="For the tables, the plot and the runs. Studies may share it."
)
@settings_option
@seeds_option
@only_option
@compute_options
@json_option
def study(source: str, settings: dict[str, Any], as_json: bool, **options: Any) -> None:
    """Train and measure the variants of an experiment.

    The same command goes on where it stopped.
    """
    result = kg.study(source, **options, **settings)
    if as_json:
        tables = {"summary": result.summary.to_dict("records"), "runs": result.runs.to_dict("records")}
        emit_record({"study": result.name, **result.design.evaluation, **tables}, as_json)
    else:
        emit_rows(result.table, Output())
    if failed := result.runs["error"].count():
        raise kg.KGError(f"{failed} of {len(result.runs)} runs failed. {result.name}-runs.csv gives the reasons.")


@click.command()
@click.argument("data")
@click.option("--model", required=True, metavar="NAME", help="The model whose settings are searched.")
@click.option("--out", required=True, metavar="DIR", help="Becomes the best run, and holds trials.csv.")
@click.option("--trials", type=click.IntRange(1), default=20, show_default=True, help="How many in all.")
@click.option("--time-limit", metavar="TIME", help="Stop the search by then: 90s, 10m, 1h30m.")
@click.option("--trial-time-limit", metavar="TIME", help="Stop each trial by then.")
@settings_option
@click.option(
    "--search",
    multiple=True,
    metavar="KEY=LOW:HIGH|A,B,C",
    callback=parse_settings,
    help="Search this, in place of the model's default space. Repeatable.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True, help="Decides all chance.")
@relation_option
@nodes_option
@compute_options
@reading_options
@json_option
def tune(settings: dict[str, Any], reading: dict[str, Any], as_json: bool, **options: Any) -> None:
    """Search a model's settings on validation.

    The first trial has the defaults. The same command goes on where it stopped. Needs kgtoolkit[tune].
    """
    loading = {key: options.pop(key) for key in ("nodes", "relation")} | reading
    found = kg.tune(loading=loading, **options, **settings)
    best = {"run": options["out"], "best_trial": found.best, "settings": found.settings}
    if as_json:
        emit_record(best | {"validation": found.run.validation, "trials": found.trials.to_dict("records")}, as_json)
        return
    emit_rows(found.trials.astype(dict.fromkeys(found.settings, str)), Output())
    chosen = " ".join(f"--set {key}={text(value)}" for key, value in (settings | found.settings).items())
    click.echo(
        f"\nThe figures are of validation. Trial {found.best} is the best, and is saved as {options['out']}:\n{chosen}"
    )
