"""The whole job on the bundled graph."""

import click

import kgtoolkit as kg
from kgtoolkit.cli.output import Output, emit_record, emit_rows, json_option

_RELATION = "currency"


@click.command()
@click.option("--model", metavar="NAME", help="The model to show.  [default: auto]")
@click.option("--out", metavar="RUN", help="Keep the run in this folder.")
@click.option("--time-limit", metavar="TIME", default="50s", show_default=True, help="For the training.")
@click.option(
    "--report", "page", metavar="FILE", help="The report to write.  [default: RUN/report.html, or kgtoolkit-demo.html]"
)
@json_option
def demo(model: str | None, out: str | None, time_limit: str, page: str | None, as_json: bool) -> None:
    """Train, evaluate, predict, explain and report on a small graph of countries and cities."""
    from dataclasses import replace

    # As splits, so that the held-out facts are really missing from the graph.
    run = kg.train(replace(kg.load("demo"), self_split=False), model, out=out, time_limit=time_limit)
    if run.outcome.record.stop == "interrupted":
        raise click.Abort
    metrics, hidden = run.evaluate(), run.score(run.data.graph.to_pandas(run.data.test))
    head, relation, tail = hidden[hidden["relation"] == _RELATION].nlargest(1, "score").iloc[0, :3]
    answers, why = run.predict(head, relation, top=5).drop(columns="query"), run.explain(head, relation, tail, top=3)
    page = page or (f"{out}/report.html" if out else "kgtoolkit-demo.html")
    if as_json:
        shown = {"test": metrics, "answers": answers.to_dict("records"), "explanation": why.to_dict()}
        emit_record(shown | {"report": str(kg.report(run, page))}, as_json)
        return
    click.secho(f"\nHow it ranks {metrics['triples']} facts that it never saw", bold=True)
    emit_record({key: metrics[key] for key in ("mrr", "hits@1", "hits@10", "protocol")}, as_json)
    click.secho(f"\nIts surest answer among the hidden {relation} facts: what is the {relation} of {head}?", bold=True)
    emit_rows(answers, Output())
    click.secho("\nWhy", bold=True)
    click.echo(why)
    click.secho("\nIts discoveries, each with a picture", bold=True)
    click.echo(f"Open {kg.report(run, page).resolve().as_uri()}")
    click.echo("\nFacts from GeoNames (CC BY 4.0). Next: kgtoolkit train YOUR_EDGES.csv --out runs/mine")
