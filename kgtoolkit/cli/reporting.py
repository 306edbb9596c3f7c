"""report."""

import click

import kgtoolkit as kg
from kgtoolkit.cli.computing import threads_option
from kgtoolkit.cli.options import run_argument, top_option
from kgtoolkit.cli.output import emit_record, json_option


@click.command()
@run_argument
@click.option("--output", metavar="FILE", help="The page to write.  [default: RUN/report.html]")
@top_option(25, "discoveries")
@threads_option
@json_option
def report(folder: str, output: str | None, top: int, as_json: bool) -> None:
    """Write one HTML page about a run.

    It has the top discoveries with their explanations, the accuracy, the rules and the data, and works offline.
    """
    emit_record({"report": str(kg.report(folder, output, top=top))}, as_json)
