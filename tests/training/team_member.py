"""What each process does in test_team.py. Run alone, it gives the reference."""

import json
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import safetensors.torch
import torch
from planted import family

import kgtoolkit as kg
from kgtoolkit import team
from kgtoolkit.models import MODELS
from kgtoolkit.models.subgraph import SubgraphModel
from kgtoolkit.runs import RunFolder
from kgtoolkit.training.loop import Trainer
from kgtoolkit.training.one_against_all import OneAgainstAll
from kgtoolkit.training.sampled_negatives import SampledNegatives

EXACT = {"precision": "float32", "dim": 16}
CASES = {
    "full-graph": ("hogrn", EXACT | {"contrastive_weight": 0.1}),
    "binary": ("hogrn", EXACT | {"loss": "binary"}),
    "sampled": ("complex", EXACT | {"negatives": 10, "batch_size": 21}),
    "mini-batch": ("compgcn", EXACT | {"batching": "mini-batch", "fanout": 1000, "negatives": 10, "batch_size": 21}),
    "subgraphs": ("mines", {"edge_dropout": 0, "hops": 2}),
}


def one_step(name, given):
    data, settings = family().without_test(), MODELS[name].settings_type.parse(given)
    torch.manual_seed(0)
    model = MODELS[name].create(data.graph.num_entities, data.graph.num_relations, settings)
    objective = (SampledNegatives if isinstance(model, SubgraphModel) else OneAgainstAll)(model, data, settings, 0)
    trainer = Trainer(model, objective, settings, 0)
    metrics, trainer.optimizers = objective.validate(model), {}
    model.train(not objective.row_optimizer)  # in a mini-batch, batch norm and dropout see one process's share
    loss = trainer.step(np.arange(0, 210, 10), np.random.default_rng(0))
    gradients = {key: value.grad.to_dense() for key, value in model.named_parameters() if value.grad is not None}
    return gradients | {"loss": torch.tensor(loss), "mean_rank": torch.tensor(metrics["mean_rank"])}


def steps():
    return {f"{case}/{key}": value for case in CASES for key, value in one_step(*CASES[case]).items()}


def refusal(*arguments, **options):
    try:
        kg.train(*arguments, **options)
    except kg.KGError as error:
        return str(error)


def reading_late(seconds):
    read = RunFolder._read
    return patch.object(RunFolder, "_read", lambda *arguments: time.sleep(seconds) or read(*arguments))


def main(folder):
    with team.assembled():
        results, rank = steps(), int(not team.leads())
    safetensors.torch.save_file(results, folder / f"steps{rank}.safetensors")
    given = {"out": folder / "run", "dim": 32, "batching": "mini-batch", "batch_size": 128, "patience": 45}
    kg.train(family(), "hogrn", epochs=10, **given)
    with reading_late(rank):  # the leader must not write before the other has read
        run = kg.train(family(), "hogrn", epochs=45, resume=True, **given)
    safetensors.torch.save_file(run.model.state_dict(), folder / f"weights{rank}.safetensors")
    refusals = [
        refusal(family(), "hogrn", **given),
        refusal(family(), "paths"),
        refusal(family(), "mines", batch_size=1),
    ]
    with patch("kgtoolkit.training.memory.free_memory", lambda device: 0 if rank else 2**40):
        refusals.append(refusal(family(), "hogrn", out=folder / "refused"))
    (folder / f"refusals{rank}.json").write_text(json.dumps(refusals))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
