from types import SimpleNamespace

import pytest
import torch
from planted import family

import kgtoolkit as kg
from kgtoolkit.models import MODELS
from kgtoolkit.training import memory

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("model", "given", "remedy"),
    [
        ("distmult", {"dim": 8192, "batch_size": 8}, "Lower dim"),
        ("hogrn", {"dim": 512, "layers": 16, "fused": False, "reasoning": False}, "batching=mini-batch"),
        ("mines", {"max_nodes": 0, "max_neighbours": 0, "max_searched": 0, "batch_size": 500}, "max_nodes"),
    ],
)
def test_a_training_that_would_not_fit_is_refused_with_its_remedy(model, given, remedy, monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "free_memory", lambda device: 2**26)
    with pytest.raises(kg.KGError, match=f"needs about .* 0.1 GB is free.*{remedy}"):
        kg.train(family(), model, out=tmp_path / "run", **given)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("model", MODELS)
def test_the_defaults_need_little_on_a_small_graph(model):
    assert memory.checked_estimate(MODELS[model], MODELS[model].settings_type(), family().graph, CPU) < 2**29


def test_the_processes_of_a_machine_share_its_memory(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "_CONTAINER_LIMIT", tmp_path / "none")
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=800))
    monkeypatch.setattr(memory.team, "size_on_this_machine", lambda: 4)
    assert memory.free_memory(CPU) == 200


def test_a_containers_limit_counts(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "_CONTAINER_LIMIT", limit := tmp_path / "memory.max")
    limit.write_text("max\n")
    assert memory.free_memory(CPU) > 2**20
    limit.write_text(f"{2**20}\n")
    assert memory.free_memory(CPU) < 2**20
