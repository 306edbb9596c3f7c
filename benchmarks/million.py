"""Trains a model on a folder from generated.py, tests it, and writes benchmarks/results/million-MODEL.json.

python benchmarks/generated.py million
python benchmarks/million.py million hogrn --set epochs=1
"""

import resource
import shlex
import sys
import tempfile
from pathlib import Path
from time import perf_counter, process_time

import click
from measuring import hardware, in_fresh_process, write_result

import kgtoolkit as kg


def timed(phase, work):
    """Gives the result of the work, and its cost. The peak memory is that of the process so far."""
    started, cpu_started = perf_counter(), process_time()
    result = work()
    return result, {
        f"{phase}_seconds": round(perf_counter() - started, 1),
        f"{phase}_cpu_seconds": round(process_time() - cpu_started, 1),
        f"{phase}_peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
    }


def train(folder, model, out, **options):
    import torch

    run, cost = timed("training", lambda: kg.train(folder, model, out=out, overwrite=True, **options))
    graph, record = run.data.graph, run.outcome.record
    return {
        "entities": graph.num_entities,
        "triples": len(graph),
        "relations": graph.num_relations,
        "threads": torch.get_num_threads(),
        **cost,
        "epoch_seconds": [row["seconds"] for row in record.history],
        "stopped": record.stop,
        "summary": record.summary,
        "validation": run.validation,
    }


def test(out, sample):
    run = kg.load_run(out)
    metrics, cost = timed("evaluation", lambda: run.evaluate(sample=sample))
    has_rules = run.model_name in ("paths", "auto")
    return {"full": metrics, **cost} | ({"rules": run.rules(top=24).to_dict("records")} if has_rules else {})


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("model")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE")
@click.option("--sample", default=500, show_default=True, help="Test triples to rank among all entities.")
@click.option("--keep", metavar="FOLDER", help="Keep the run here.")
@click.option("--seed", default=0)
@click.option("--time-limit")
def main(folder, model, settings, sample, keep, **options):
    with tempfile.TemporaryDirectory() as scratch:
        out = keep or Path(scratch) / "run"
        trained = in_fresh_process(
            train, folder, model, out, **options, **dict(pair.split("=", 1) for pair in settings)
        )
        tested = in_fresh_process(test, out, sample)
    # Where the folders lay on this machine is of no use to a reader.
    typed = [folder.name if Path(word) == folder else word for word in sys.argv[1:] if word not in ("--keep", keep)]
    setting = {"command": f"python benchmarks/million.py {shlex.join(typed)}", "model": model, "seed": options["seed"]}
    write_result(f"million-{model}", setting | {"hardware": hardware(), "version": kg.__version__} | trained | tested)
    print(
        f"{model}: MRR {tested['full']['mrr']:.3f}, Hits@10 {tested['full']['hits@10']:.3f};"
        f" {trained['training_cpu_seconds']} CPU seconds, {trained['training_peak_mb']} MB"
    )


if __name__ == "__main__":
    main()
