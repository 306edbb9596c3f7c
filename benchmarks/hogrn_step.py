"""Times a training step of the recipe hogrn-authors-distmult-wd-singer, beside stock torch and PyKEEN.

python benchmarks/hogrn_step.py --threads 2
"""

from importlib.metadata import version
from importlib.util import find_spec
from statistics import median
from time import perf_counter

import click
import numpy as np
import torch
from measuring import hardware, write_result
from stock_hogrn import StockHoGRN
from torch.nn import functional

import kgtoolkit as kg
from kgtoolkit.models.hogrn import HoGRN, HoGRNSettings
from kgtoolkit.recipes import recipe
from kgtoolkit.training.loop import Trainer
from kgtoolkit.training.one_against_all import OneAgainstAll

RECIPE = "hogrn-authors-distmult-wd-singer"


def median_seconds(work, budget):
    """Of at least three calls, after two that compile and allocate."""
    work(), work()
    times = []
    while len(times) < 3 or sum(times) < budget:
        started = perf_counter()
        work()
        times.append(perf_counter() - started)
    return median(times)


def new_trainer(data, **changes):
    settings = HoGRNSettings.parse({**recipe(RECIPE).settings, **changes})
    torch.manual_seed(0)
    model = HoGRN.create(data.graph.num_entities, data.graph.num_relations, settings)
    return Trainer(model, OneAgainstAll(model, data, settings, 0), settings, 0)


def own_step(trainer):
    rng = np.random.default_rng(0)
    return lambda: trainer.step(rng.choice(trainer.objective.size, trainer.settings.batch_size, replace=False), rng)


def ordinary_step(model, score_all, graph, settings):
    """The usual loop: dense smoothed labels, torch's binary cross-entropy, and Adam as it comes."""
    rng, queries = np.random.default_rng(0), graph.answers.queries()
    optimizer = torch.optim.Adam(model.parameters(), lr=settings.lr)

    def step():
        batch = rng.choice(queries, settings.batch_size, replace=False)
        labels = torch.full((len(batch), graph.num_entities), 1 / graph.num_entities)
        labels[graph.answers.answers(batch)] += 1 - settings.smoothing
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(score_all(torch.from_numpy(batch)), labels).backward()
        optimizer.step()

    return step


def compgcn_step(graph, settings):
    from pykeen.models import CompGCN
    from pykeen.triples import CoreTriplesFactory

    facts = CoreTriplesFactory.create(
        torch.tensor(graph.triples), graph.num_entities, graph.num_relations, create_inverse_triples=True
    )
    encoder = {"num_layers": settings.layers}
    model = CompGCN(triples_factory=facts, embedding_dim=settings.dim, encoder_kwargs=encoder, random_seed=0)
    step = ordinary_step(model, model.score_t, graph, settings)

    def step_and_forget():
        step()
        model.post_parameter_update()  # drops the encoder's cached tables, as PyKEEN's own loop does

    return step_and_forget


@torch.no_grad()
def check_same_model(stock, model, graph):
    stock.load_state_dict(model.state_dict())
    queries = graph.answers.queries()[::200]
    expected = stock.eval()(torch.tensor(queries)).numpy()
    np.testing.assert_allclose(model.bind(graph).score_all(queries), expected, rtol=1e-3, atol=1e-3)


def workloads(data):
    graph, tuned = data.graph, new_trainer(data)
    stock = StockHoGRN(graph, tuned.settings)
    # The peers go first, since kgtoolkit's first kernel changes how the process allocates memory.
    yield "Step, the same model in stock torch", ordinary_step(stock, stock, graph, tuned.settings)
    if find_spec("pykeen"):
        yield f"Step, CompGCN in PyKEEN {version('pykeen')}", compgcn_step(graph, tuned.settings)
    else:
        print("PyKEEN is not installed, so CompGCN is skipped. To time it: pip install pykeen")
    yield "Step, tuned path, DistMult", own_step(tuned)
    yield "Step, tuned path, TransE", own_step(new_trainer(data, decoder="transe"))
    yield "Step, tuned path, ConvE", own_step(new_trainer(data, decoder="conve"))
    yield "Step, DGL UDF path, DistMult", own_step(new_trainer(data, fused=False, precision="float32"))
    check_same_model(stock, tuned.model, graph)
    yield "Validation pass, tuned path, DistMult", lambda: tuned.objective.validate(tuned.model)


@click.command()
@click.option("--threads", default=2, show_default=True)
@click.option("--seconds", default=5.0, show_default=True, help="How long to time each row.")
def main(threads, seconds):
    torch.set_num_threads(threads)
    rows = []
    for what, work in workloads(kg.load(recipe(RECIPE).data).without_test()):
        taken = median_seconds(work, seconds)
        rows.append({"what": what, "seconds": round(taken, 4)})
        if what.startswith("Step"):
            rows[-1]["speedup"] = round(rows[0]["seconds"] / taken, 2)
        against = f"{rows[-1]['speedup']:7.2f} × stock torch" if "speedup" in rows[-1] else ""
        print(f"{what:40}{1000 * taken:8.1f} ms{against}", flush=True)
    command = f"python benchmarks/hogrn_step.py --threads {threads} --seconds {seconds:g}"
    write_result("speed-hogrn-step", {"command": command, "hardware": hardware(), "threads": threads, "rows": rows})


if __name__ == "__main__":
    main()
