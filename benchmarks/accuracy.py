"""Trains recipes, evaluates them on test, and writes benchmarks/results/NAME.json.

python benchmarks/accuracy.py paths-nell23k mines-wn18rr-v1 --sample 50
"""

import resource
import tempfile
from pathlib import Path
from time import perf_counter, process_time

import click
from measuring import hardware, in_fresh_process, write_result

import kgtoolkit as kg
from kgtoolkit.recipes import recipe


def measure(name, sample, keep, seed, time_limit):
    import torch

    from kgtoolkit.api import run_recipe

    with tempfile.TemporaryDirectory() as scratch:
        options = {"time_limit": time_limit} if time_limit else {}
        started, cpu_started = perf_counter(), process_time()
        run = run_recipe(name, out=Path(keep or scratch) / name, seed=seed, overwrite=True, **options)
        seconds, cpu_seconds = perf_counter() - started, process_time() - cpu_started
    costly = run.reasoner().scorer.costly
    started = perf_counter()
    figures = {
        "full": run.evaluate(sample=sample if costly else None, calibration=not costly and not run.data.inference)
    }
    evaluation_seconds = perf_counter() - started
    if run.data.inference or costly:
        figures["sampled"] = run.evaluate(protocol="sampled")
    return {
        "recipe": name,
        "model": run.model_name,
        "data": recipe(name).data,
        "command": f"python benchmarks/accuracy.py {name}"
        + (f" --sample {sample}" if sample and costly else "")
        + (f" --time-limit {time_limit}" if time_limit else "")
        + (f" --seed {seed}" if seed else ""),
        "seed": seed,
        "training_seconds": round(seconds, 1),
        "training_cpu_seconds": round(cpu_seconds, 1),
        "evaluation_seconds": round(evaluation_seconds, 1),
        "peak_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024),
        "threads": torch.get_num_threads(),
        "hardware": hardware(),
        "version": kg.__version__,
        "epochs": len(run.history),
        "stopped": run.outcome.record.stop,
        "summary": run.outcome.record.summary,
        "validation": run.validation,
        **figures,
    }


@click.command()
@click.argument("names", nargs=-1, required=True)
@click.option("--sample", type=int, help="Test triples that a subgraph model ranks among all entities.")
@click.option("--keep", metavar="FOLDER", help="Keep the runs here.")
@click.option("--seed", default=0)
@click.option("--time-limit", help="In place of the recipe's own.")
def main(names, **options):
    for name in names:
        result = in_fresh_process(measure, name, **options)
        write_result(name + (f"-seed{options['seed']}" if options["seed"] else ""), result)
        sampled = result.get("sampled")
        extra = f", sampled Hits@10 {sampled['hits@10']:.3f}, AUC-PR {sampled['auc_pr']:.3f}" if sampled else ""
        print(
            f"{name}: MRR {result['full']['mrr']:.3f}{extra}; {result['training_cpu_seconds']} CPU seconds", flush=True
        )


if __name__ == "__main__":
    main()
