"""evaluate, calibrate and compare."""

from typing import Any

import click

import kgtoolkit as kg
from kgtoolkit.cli.computing import as_team, compute_options, opens_run, threads_option
from kgtoolkit.cli.options import candidate_options, read_files, run_argument, together
from kgtoolkit.cli.output import emit_record, json_option
from kgtoolkit.cli.reading import reading_options

protocol_options = together(
    click.option(
        "--protocol",
        type=click.Choice(["full", "sampled"]),
        default="full",
        show_default=True,
        help="Rank among all entities, or among 50.",
    ),
    click.option(
        "--side",
        type=click.Choice(["both", "tail", "head"]),
        default="both",
        show_default=True,
        help="Which end to predict.",
    ),
    click.option(
        "--split", type=click.Choice(["test", "valid"]), default="test", show_default=True, help="Which held-out facts."
    ),
    click.option("--sample", type=click.IntRange(1), metavar="N", help="Rank only this many of them, drawn at random."),
    click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Decides samples and negatives."),
)


@click.command()
@run_argument
@click.option("--data", metavar="DATA", help="Other data than the run's own.")
@protocol_options
@click.option("--negatives", metavar="FILE", help="False triples. Adds the accuracy of telling them from the facts.")
@click.option("--calibration", is_flag=True, help="Add the expected calibration error of the top ten answers.")
@candidate_options
@reading_options
@json_option
@as_team
@opens_run
def evaluate(
    run: "kg.Run", data: str | None, negatives: str | None, reading: dict[str, Any], as_json: bool, **options: Any
) -> None:
    """Measure a run on held-out facts.

    Known facts are filtered out, and ties take their mean rank.
    """
    other = None if data is None else kg.load(data, seed=run.seed, **reading)
    emit_record(run.evaluate(other, **read_files(run, reading, negatives=negatives), **options), as_json)


@click.command()
@run_argument
@click.option("--negatives", metavar="FILE", help="False triples, to set against the validation facts.")
@threads_option
@reading_options
@json_option
def calibrate(folder: str, negatives: str | None, reading: dict[str, Any], as_json: bool) -> None:
    """Fit a run's probabilities again, as against your own negatives."""
    run = kg.load_run(folder)
    fitted = run.calibrate(**read_files(run, reading, negatives=negatives)).outcome.calibration
    run.save(folder, overwrite=True)
    emit_record({"run": folder, "probability": fitted and fitted.meaning}, as_json)


@click.command()
@click.argument("folders", metavar="RUN RUN...", nargs=-1, required=True)
@protocol_options
@compute_options
@json_option
def compare(folders: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Set runs against the first, on the same queries.

    Gives paired bootstrap intervals, and results by relation and by degree. Runs on different data are refused.
    """
    comparison = kg.compare(*folders, **options)
    if as_json:
        emit_record(comparison.to_dict(), as_json)
    else:
        click.echo(comparison)
