import os
from collections import defaultdict
from functools import cache

import pytest
import torch
from planted import family

import kgtoolkit as kg

# The graphs here are tiny, and on a busy machine idle threads spin. Tests of threading set their own count.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

QUICK = {
    "auto": {"epochs": 4, "dim": 16, "max_length": 3},
    "paths": {"epochs": 2, "max_length": 3},
    "hogrn": {"epochs": 25, "dim": 32},
    "mines": {"epochs": 3, "hops": 2},
    "grail": {"epochs": 4, "hops": 2},
    "tact": {"epochs": 4},
    "compile": {"epochs": 5, "hops": 2, "lr": 0.003},
    "conve": {"epochs": 45, "dim": 64},
    "complex": {"epochs": 40, "dim": 64, "patience": 40, "batch_size": 128},
}
QUICK = defaultdict(lambda: {"epochs": 25, "dim": 64}, QUICK)


@pytest.fixture(autouse=True)
def back_to_one_thread():
    """Weights depend on the thread count, so no test may leave its own behind."""
    yield
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def trained():
    """Each model on the family graph, trained once. Tests must not change these runs."""
    return cache(lambda model: kg.train(family(), model, **QUICK[model]))


@pytest.fixture(scope="session")
def saved(trained, tmp_path_factory):
    @cache
    def save(model):
        folder = tmp_path_factory.mktemp(model)
        trained(model).save(folder)
        return str(folder)

    return save


@pytest.fixture(scope="session")
def world():
    """auto on the demo graph, which has enough validation facts to weigh the learned models."""
    return kg.train("demo", "auto", epochs=12, dim=64, max_length=2, examples=600, time_limit="1h")
