import numpy as np
import pytest
import torch
from planted import family

import kgtoolkit as kg
from kgtoolkit.api.devices import device_for
from kgtoolkit.models import MODELS
from kgtoolkit.models.subgraph import SubgraphModel
from kgtoolkit.training.one_against_all import OneAgainstAll
from kgtoolkit.training.sampled_negatives import SampledNegatives

MOVABLE = [name for name, kind in MODELS.items() if kind.uses_torch_alone]
DATA = family()


class OneDevice(torch.overrides.TorchFunctionMode):
    """Refuses to mix devices as CUDA does. The meta device alone lets some mixtures through."""

    MAY_MIX = ("to", "__getitem__", "__setitem__", "_has_compatible_shallow_copy_type")

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is torch.Tensor.__bool__ and args[0].is_meta:  # a flag among the weights, which has no value here
            return True
        leaves = torch.utils._pytree.tree_leaves((args, kwargs))
        devices = {leaf.device for leaf in leaves if isinstance(leaf, torch.Tensor) and leaf.dim()}
        assert len(devices) < 2 or func.__name__ in self.MAY_MIX, func
        return func(*args, **kwargs or {})


@pytest.mark.parametrize(
    ("name", "given"),
    [
        *((name, {}) for name in MOVABLE),
        ("hogrn", {"loss": "binary", "message_dropout": 0.1, "mask_ratio": 0.1, "contrastive_weight": 0.1}),
        ("compgcn", {"negatives": 8, "batch_size": 8, "layers": 2, "composition": "correlate"}),
        ("compile", {"intercommunication": True}),
    ],
    ids=str,
)
def test_a_step_runs_on_a_device_that_neither_dgl_nor_numba_can_reach(name, given):
    """The meta device takes the path of a GPU, with shapes and no numbers."""
    settings = MODELS[name].settings_type.parse(given)
    model = MODELS[name].create(DATA.graph.num_entities, DATA.graph.num_relations, settings)
    objective = SampledNegatives if isinstance(model, SubgraphModel) else OneAgainstAll
    objective = objective(model.to("meta"), DATA, settings, 0)
    with OneDevice():
        loss = objective.loss(np.arange(8), np.random.default_rng(0))
    loss.backward()
    assert loss.is_meta and any(weight.grad is not None for weight in model.parameters())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", MOVABLE)
def test_a_run_trained_on_a_gpu_scores_alike_on_the_cpu(name, tmp_path):
    run = kg.train(DATA, name, epochs=2, device="cuda", out=tmp_path)
    assert run.model.device.type == "cuda"
    scores = (each.reasoner().scorer.score(DATA.test) for each in (run, kg.load_run(tmp_path)))
    np.testing.assert_allclose(*scores, rtol=1e-2, atol=1e-2)


def test_a_missing_gpu_or_unknown_device_is_one_message(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(kg.KGError, match="Cannot use cuda:1"):
        kg.train(DATA, "hogrn", device="cuda:1")
    with pytest.raises(kg.KGError, match="Unknown device 'gpu'"):
        kg.train(DATA, "hogrn", device="gpu")
    assert device_for("hogrn", "CUDA") == torch.device("cuda:0")
    assert device_for("paths", "cuda") == torch.device("cpu")
