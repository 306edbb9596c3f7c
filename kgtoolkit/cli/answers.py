"""predict, score, explain, discover, rules and export."""

from typing import TYPE_CHECKING, Any

import click

import kgtoolkit as kg
from kgtoolkit.cli.computing import opens_run
from kgtoolkit.cli.options import candidate_options, graph_options, read_files, repeatable, run_argument, top_option
from kgtoolkit.cli.output import emit_record, emit_rows, json_option, output_options
from kgtoolkit.cli.reading import reading_options

if TYPE_CHECKING:
    import pandas as pd


def emit_answers(rows: "pd.DataFrame", output: Any) -> None:
    from kgtoolkit.notices import notify

    emit_rows(rows, output)
    if "probability" in rows.attrs:
        notify(f"A probability is {rows.attrs['probability']}.")


def _with_files(run: "kg.Run", reading: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """The options, with their triples files read."""
    files = {key: options[key] for key in ("graph", "add", "queries", "triples") if key in options}
    return options | read_files(run, reading, **files)


@click.command()
@run_argument
@click.option("--head", metavar="NAME", help="Give two of --head, --relation and --tail.")
@click.option("--relation", metavar="NAME")
@click.option("--tail", metavar="NAME")
@click.option("--queries", metavar="FILE", help="Triples with ? in the slot to fill.")
@top_option(10, "answers to each query")
@click.option("--include-known", is_flag=True, help="Also list facts that are in the graph.")
@candidate_options
@graph_options
@reading_options
@output_options
@opens_run
def predict(run: "kg.Run", reading: dict[str, Any], output: Any, **options: Any) -> None:
    """Fill in the missing head, relation or tail."""
    emit_answers(run.predict(**_with_files(run, reading, options)), output)


@click.command()
@run_argument
@click.argument("triples", metavar="FILE")
@graph_options
@reading_options
@output_options
@opens_run
def score(run: "kg.Run", reading: dict[str, Any], output: Any, **options: Any) -> None:
    """Score each triple of a file, in order."""
    emit_answers(run.score(**_with_files(run, reading, options)), output)


@click.command()
@run_argument
@click.argument("head")
@click.argument("relation")
@click.argument("tail")
@top_option(5, "paths")
@click.option("--html", metavar="FILE", help="Also draw the paths on a page.")
@graph_options
@reading_options
@json_option
@opens_run
def explain(run: "kg.Run", html: str | None, reading: dict[str, Any], as_json: bool, **options: Any) -> None:
    """Show the paths behind a triple's score."""
    explanation = run.explain(**_with_files(run, reading, options))
    if html:
        explanation.to_html(html)
    if as_json:
        emit_record(explanation.to_dict(), as_json)
    else:
        click.echo(explanation)


@click.command()
@run_argument
@top_option(100, "facts")
@repeatable("--relation", metavar="NAME", help="Only this relation. Repeatable.")
@candidate_options
@repeatable("--head-type", "head_types", metavar="TYPE", help="Only heads of this type; --type limits the tails.")
@click.option("--head-candidates", metavar="FILE", help="Only heads named in this file.")
@click.option("--exhaustive", is_flag=True, help="Score every possible triple, however long it takes.")
@graph_options
@reading_options
@output_options
@opens_run
def discover(run: "kg.Run", reading: dict[str, Any], output: Any, **options: Any) -> None:
    """List the most likely facts that the graph lacks."""
    emit_answers(run.discover(**_with_files(run, reading, options)), output)


@click.command()
@run_argument
@top_option(50, "rules")
@repeatable("--relation", metavar="NAME", help="Only rules for this relation. Repeatable.")
@click.option("--min-support", type=click.IntRange(1), default=2, show_default=True, help="Facts that a rule must fit.")
@output_options
@opens_run
def rules(run: "kg.Run", output: Any, **options: Any) -> None:
    """List the rules mined from the graph.

    Where a rule's body joins X to Y, X tends to have its relation to Y.
    """
    emit_rows(run.rules(**options), output)


@click.command()
@run_argument
@click.option("--relations", is_flag=True, help="The relations' vectors, not the entities'.")
@output_options
@opens_run
def export(run: "kg.Run", relations: bool, output: Any) -> None:
    """Write the learned vectors, by name."""
    emit_rows(run.vectors("relations" if relations else "entities"), output)
