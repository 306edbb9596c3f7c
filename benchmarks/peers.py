"""Trains DistMult, ConvE and CompGCN in PyKEEN for a fixed time, then times ours to the same validation MRR.

python benchmarks/peers.py --seconds 45

PyKEEN runs in both of its training modes, and the better one counts. Times leave out validation on both sides.
"""

import logging
from contextlib import suppress
from importlib.metadata import version
from time import perf_counter

import click
import torch
from measuring import hardware, write_result
from pykeen import losses, models, training
from pykeen.evaluation import RankBasedEvaluator
from pykeen.triples import CoreTriplesFactory

import kgtoolkit as kg
from kgtoolkit.evaluation import evaluate
from kgtoolkit.models import model_type
from kgtoolkit.recipes import recipe
from kgtoolkit.training.deadline import Deadline
from kgtoolkit.training.loop import Trainer
from kgtoolkit.training.one_against_all import OneAgainstAll

DATA, DIM = "wd-singer", 128
RECIPES = {"DistMult": "distmult", "ConvE": "conve", "CompGCN": "compgcn-distmult"}
# PyKEEN's defaults for DistMult, unit vectors and a penalty, all but stop it from learning under these losses.
OPTIONS = {"DistMult": {"regularizer": None, "entity_constrainer": None}, "ConvE": {"output_channels": 16}}
# Batch size, rate and negatives. CompGCN encodes the graph for each batch, so it gets larger ones.
SCHEDULES = {
    ("DistMult", "sLCWA"): (1024, 0.02, 16),
    ("DistMult", "LCWA"): (128, 0.02, None),
    ("ConvE", "sLCWA"): (256, 0.005, 4),
    ("ConvE", "LCWA"): (256, 0.005, None),
    ("CompGCN", "sLCWA"): (2048, 0.01, 16),
    ("CompGCN", "LCWA"): (256, 0.01, None),
}


class EnoughError(Exception):
    pass


class StopAfter(training.TrainingCallback):
    """The clock starts with the first batch, so PyKEEN's set-up is free."""

    def __init__(self, seconds):
        super().__init__()
        self.seconds, self.started = seconds, None

    def pre_batch(self, **_):
        self.started = self.started or perf_counter()
        if perf_counter() - self.started > self.seconds:
            raise EnoughError


def pykeen_run(name, mode, data, seconds):
    graph, (batch_size, lr, negatives) = data.graph, SCHEDULES[name, mode]
    train, valid = torch.tensor(data.train), torch.tensor(data.valid)
    facts = CoreTriplesFactory.create(train, graph.num_entities, graph.num_relations, create_inverse_triples=True)
    options = {"embedding_dim": DIM, "loss": losses.CrossEntropyLoss(), "random_seed": 0, **OPTIONS.get(name, {})}
    model = getattr(models, name)(triples_factory=facts, **options)
    sampling = {"negative_sampler_kwargs": {"num_negs_per_pos": negatives, "corruption_scheme": ["tail"]}}
    loop = getattr(training, f"{mode.upper()}TrainingLoop")(
        model=model,
        triples_factory=facts,
        optimizer=torch.optim.Adam(model.parameters(), lr),
        automatic_memory_optimization=False,
        **sampling if negatives else {},
    )
    with suppress(EnoughError):
        loop.train(facts, 10**6, batch_size=batch_size, callbacks=StopAfter(seconds), use_tqdm=False, drop_last=True)
    model.post_parameter_update()
    started = perf_counter()
    ranks = RankBasedEvaluator().evaluate(
        model, valid, batch_size=32, additional_filter_triples=[train], use_tqdm=False
    )
    return {"mode": mode, "mrr": ranks.get_metric("both.realistic.mrr"), "evaluation": perf_counter() - started}


def own_run(name, data, target):
    """Stops at the first whole epoch that reaches the `target`."""
    chosen = recipe(f"{RECIPES[name]}-{DATA}")
    kind, graph = model_type(chosen.model), data.graph
    settings = kind.settings_type.parse(chosen.settings | {"dim": DIM})

    def stop_there(trainer, whole):
        if trainer.record.validation["mrr"] >= target:
            raise EnoughError

    for deadline in Deadline.after(0.2), Deadline():  # the first loads the kernels
        torch.manual_seed(0)
        model = kind.create(graph.num_entities, graph.num_relations, settings)
        trainer = Trainer(model, OneAgainstAll(model, data, settings, 0), settings, 0)
        with suppress(EnoughError):
            trainer.fit(deadline, stop_there)
    started = perf_counter()
    mrr = evaluate(trainer.judged.bind(graph), data.valid, data.known)["mrr"]
    evaluation = perf_counter() - started
    return {"mrr": mrr, "seconds": sum(row["seconds"] for row in trainer.record.history), "evaluation": evaluation}


@click.command()
@click.option("--seconds", default=45, show_default=True, help="PyKEEN's training time in each mode.")
@click.option("--threads", default=2, show_default=True)
def main(seconds, threads):
    logging.disable(logging.WARNING)
    torch.set_num_threads(threads)
    data = kg.load(DATA).without_test()
    # The peer goes first, since kgtoolkit's first kernel changes how the process allocates memory.
    theirs = {name: [pykeen_run(name, mode, data, seconds) for mode in ("sLCWA", "LCWA")] for name in RECIPES}
    rows = []
    for name, modes in theirs.items():
        rows.append({"model": name, "pykeen": modes, "ours": own_run(name, data, max(mode["mrr"] for mode in modes))})
        print(rows[-1], flush=True)
    command = f"python benchmarks/peers.py --seconds {seconds} --threads {threads}"
    record = {"command": command, "hardware": hardware(), "pykeen": version("pykeen"), "seconds": seconds}
    write_result("speed-peers", record | {"seed": 0, "threads": threads, "rows": rows})


if __name__ == "__main__":
    main()
