"""Times subgraph extraction, a training epoch and ranking, for GraIL and MINES with their recipes' settings.

python benchmarks/subgraphs.py --threads 2
"""

from statistics import median
from time import perf_counter

import click
import numpy as np
import torch
from measuring import hardware, write_result

import kgtoolkit as kg
from kgtoolkit.evaluation import evaluate
from kgtoolkit.evaluation.protocols import sample_rows
from kgtoolkit.evaluation.ranks import SAMPLED_CANDIDATES
from kgtoolkit.models import model_type
from kgtoolkit.recipes import recipe
from kgtoolkit.sampling import SubgraphSampler
from kgtoolkit.training.deadline import Deadline
from kgtoolkit.training.loop import Trainer
from kgtoolkit.training.sampled_negatives import SampledNegatives

RECIPES = ["grail-wn18rr-v1", "mines-wn18rr-v1", "mines-fb15k-237-v4"]
HOPS = 3
EXTRACTED_AT_ONCE = 2048
FULLY_RANKED_TRIPLES = 5


def extraction(sampler, graph):
    """Around every training fact, as batched DGL graphs."""
    for start in range(0, len(graph), EXTRACTED_AT_ONCE):
        sampler(graph, graph.triples[start : start + EXTRACTED_AT_ONCE])


def workloads(name):
    """(what, the subgraphs that it takes, the work)"""
    chosen = recipe(name)
    data, kind = kg.load(chosen.data), model_type(chosen.model)
    settings = kind.settings_type.parse({**chosen.settings, "hops": HOPS, "epochs": 1})
    seen, new, label = data.without_test(), data.inference, f"{kind.__name__} on {data.name}"
    graph = seen.graph
    torch.manual_seed(0)
    model = kind.create(graph.num_entities, graph.num_relations, settings)
    objective = SampledNegatives(model, seen, settings, 0)
    objective.valid = objective.valid[:0]
    Trainer(model, objective, settings, 0).step(np.arange(2), np.random.default_rng(0))  # loads kernels and imports
    few = sample_rows(new.test, FULLY_RANKED_TRIPLES, 0)

    if settings.subgraph == "enclosing":
        lifted = SubgraphSampler(HOPS, "enclosing", max_nodes=None, max_searched=None)
        yield f"{label}: enclosing subgraphs, no budget", len(graph), lambda: extraction(lifted, graph)
    yield f"{label}: {settings.subgraph} subgraphs", len(graph), lambda: extraction(model.sampler, graph)
    yield (
        f"{label}: an epoch at batch {settings.batch_size}",
        len(graph) * (1 + settings.negatives),
        lambda: Trainer(model, objective, settings, 0).fit(Deadline()),
    )
    yield (
        f"{label}: sampled ranking of all {len(new.test):,} test triples",
        2 * len(new.test) * SAMPLED_CANDIDATES,
        lambda: evaluate(model.bind(new.graph), new.test, new.known, "sampled"),
    )
    yield (
        f"{label}: full ranking of {len(few)} test triples",
        2 * len(few) * new.graph.num_entities,
        lambda: evaluate(model.bind(new.graph), few, new.known),
    )


def median_within(work, budget):
    """Of as many calls as it takes to spend `budget` seconds."""
    times = []
    while sum(times) < budget:
        started = perf_counter()
        work()
        times.append(perf_counter() - started)
    return median(times)


@click.command()
@click.option("--threads", default=2, show_default=True)
@click.option("--seconds", type=click.FloatRange(0, min_open=True), default=3.0, help="How long to repeat each row.")
def main(threads, seconds):
    torch.set_num_threads(threads)
    rows = []
    for name in RECIPES:
        for what, subgraphs, work in workloads(name):
            taken = median_within(work, seconds)
            rows.append({"what": what, "seconds": round(taken, 4), "subgraphs_a_second": round(subgraphs / taken)})
            print(f"{what:68}{taken:8.3f} s{subgraphs / taken:10,.0f} subgraphs a second", flush=True)
    command = f"python benchmarks/subgraphs.py --threads {threads} --seconds {seconds:g}"
    write_result(
        "speed-subgraphs", {"command": command, "hardware": hardware(), "threads": threads, "hops": HOPS, "rows": rows}
    )


if __name__ == "__main__":
    main()
