"""Trains every model briefly on one and on two threads. Prints a digest of each one's weights, and what it compiled."""

import json
from hashlib import sha256

import safetensors.torch
import torch
from numba.core import event
from planted import dense_market, family, family_facts

import kgtoolkit as kg
from kgtoolkit.models import MODELS
from kgtoolkit.models.embedding import EmbeddingModel
from kgtoolkit.models.subgraph import SubgraphModel
from kgtoolkit.training.validation_fit import FEWEST_TO_FIT

# Tensors must hold more than 32,768 values, or torch does not share them among threads.
WIDE = {"dim": 64, "batch_size": 768, "least_steps": 2}


def cases():
    yield "paths", "paths", family(16), {"max_length": 2}
    facts = family_facts(60).sample(frac=1, random_state=0)
    enough_to_mix = kg.Dataset.from_frames({"train": facts[FEWEST_TO_FIT:], "valid": facts[:FEWEST_TO_FIT]})
    yield "auto", "auto", enough_to_mix, {"max_length": 2, "examples": 200, "dim": 16, "time_limit": "1h"}
    yield "hogrn in mini-batches", "hogrn", dense_market(), WIDE | {"batching": "mini-batch", "fanout": 3}
    for name, kind in MODELS.items():
        if issubclass(kind, EmbeddingModel):
            yield name, name, dense_market(), WIDE
        elif issubclass(kind, SubgraphModel):
            yield name, name, family(8), {"hops": 2}


if __name__ == "__main__":
    digests = {}
    with event.install_recorder("numba:compile") as compilations:
        for label, model, data, settings in cases():
            for threads in (1, 2):
                torch.set_num_threads(threads)
                weights = kg.train(data, model, seed=5, epochs=1, **settings).model.state_dict()
                packed = safetensors.torch.save({name: value.contiguous() for name, value in weights.items()})
                digests[f"{label} on {threads}"] = sha256(packed).hexdigest()
    compiled = sorted({news.data["dispatcher"].__name__ for _, news in compilations.buffer})
    print(json.dumps({"digests": digests, "compiled": compiled}))
