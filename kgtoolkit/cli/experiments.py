"""study, tune and compare."""

from typing import Any

import click

import kgtoolkit as kg
from kgtoolkit.cli.output import Output, emit_record, emit_rows, json_option
from kgtoolkit.cli.training import _parse_settings
from kgtoolkit.studies import read_study, study_names, study_path


def _parse_seeds(context: click.Context, parameter: click.Parameter, text: str | None) -> list[int] | None:
    return (
        None if text is None else [click.IntRange(0, 2**32 - 1)(seed, parameter, context) for seed in text.split(",")]
    )


def _parse_only(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, list[str]]:
    only: dict[str, list[str]] = {}
    for pair in pairs:
        key, equals, values = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} should read key=value, as in data=nell23k.")
        only.setdefault(key.strip(), []).extend(map(str.strip, values.split(",")))
    return only


settings_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parse_settings,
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
