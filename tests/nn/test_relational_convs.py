import numpy as np
import pytest
import torch
from planted import random_graph

from kgtoolkit.graph.conversion import flat_graph
from kgtoolkit.nn import BasisConv, CompositionAttention, CompositionConv, WeightedConv, messages

DIM, GRAPH = 6, random_graph(0)
NODES, RELATIONS, EDGES = GRAPH.num_entities, GRAPH.num_relations, GRAPH.extended_triples()
DEGREES = np.bincount(EDGES[:, 2])

BY_DEFINITION = {
    "multiply": lambda h, z: h * z,
    "subtract": lambda h, z: h - z,
    "correlate": lambda h, z: torch.stack([h @ z.roll(-shift) for shift in range(DIM)]),
}


@pytest.fixture
def inputs():
    torch.manual_seed(0)
    tables = torch.randn(NODES, DIM), torch.randn(2 * RELATIONS + 1, DIM)
    return flat_graph(EDGES, NODES), *(table.requires_grad_() for table in tables)


@pytest.fixture(params=["kernel", "dgl", "gathered"])
def fused(request, monkeypatch):
    if request.param == "gathered":  # what runs on a GPU
        monkeypatch.setattr(messages, "_through_dgl", messages.over_gathered)
    return request.param == "kernel"


def edge_by_edge(message, mean=False):
    rows = [torch.zeros(DIM) for _ in range(NODES)]
    for source, relation, target in EDGES:
        divisor = DEGREES[target] if mean else (DEGREES[source] * DEGREES[target]) ** 0.5
        rows[target] = rows[target] + message(source, relation, target) / divisor
    return torch.stack(rows)


def assert_same(actual, expected, parameters):
    upstream = torch.randn(expected.shape)
    results = ((out, *torch.autograd.grad(out, parameters, upstream)) for out in (actual, expected))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def test_rgcn_has_a_matrix_for_each_relation(inputs, fused):
    (graph, h, _), layer = inputs, BasisConv(DIM, RELATIONS, bases=3, fused=fused)
    matrices = torch.einsum("rb,obi->roi", layer.mix, layer.bases.weight.view(DIM, 3, DIM))
    expected = edge_by_edge(lambda s, r, t: matrices[r] @ h[s], mean=True)
    assert_same(layer(graph, h), expected, [h, *layer.parameters()])


def test_wgcn_has_a_strength_for_each_relation(inputs, fused):
    (graph, h, _), layer = inputs, WeightedConv(DIM, RELATIONS, fused=fused)
    torch.nn.init.normal_(layer.strength)
    expected = edge_by_edge(lambda s, r, t: layer.linear.weight @ (layer.strength[r] * h[s]))
    assert_same(layer(graph, h), expected, [h, *layer.parameters()])


@pytest.mark.parametrize("composition", BY_DEFINITION)
def test_compgcn_has_a_matrix_for_each_direction(inputs, fused, composition):
    (_, h, z), layer = inputs, CompositionConv(DIM, fused=fused, composition=composition)
    matrices = layer.directions.weight.chunk(3, 1)
    expected = edge_by_edge(lambda s, r, t: matrices[r // RELATIONS] @ BY_DEFINITION[composition](h[s], z[r]))
    assert_same(layer(*inputs), expected, [h, z, *layer.parameters()])


@pytest.mark.parametrize("composition", BY_DEFINITION)
def test_hogrn_attends_under_each_composition(inputs, fused, composition):
    (_, h, z), compose = inputs, BY_DEFINITION[composition]
    expected = edge_by_edge(lambda s, r, t: (compose(h[s], z[r]) @ compose(h[t], z[r])).tanh() * compose(h[s], z[r]))
    assert_same(CompositionAttention(fused=fused, composition=composition)(*inputs), expected, [h, z])


def test_a_subclass_gets_its_own_message(inputs):
    class Squared(WeightedConv):
        def message(self, edges):
            return {"message": edges.data["scale"][:, None] * edges.src["h"] ** 2}

    (graph, h, _), layer = inputs, Squared(DIM, RELATIONS)
    assert_same(layer(graph, h), edge_by_edge(lambda s, r, t: layer.linear(h[s] ** 2)), [h])


def test_a_scale_of_the_wrong_length_is_refused(inputs):
    with pytest.raises(ValueError, match="scale for each"):
        CompositionConv(DIM)(*inputs, torch.ones(3))
