import pytest
import torch

from kgtoolkit.graph.dgl_import import import_dgl
from kgtoolkit.nn import UndirectedConv


def case(edges=30):
    torch.manual_seed(0)
    graph = import_dgl().graph(tuple(torch.randint(8, (2, edges))), num_nodes=9)
    directed = torch.zeros(9, 9).index_put(graph.edges(), torch.ones(edges), accumulate=True)
    return graph, directed + directed.T + torch.eye(9), torch.randn(9, 5, requires_grad=True)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("edges", [0, 30])
def test_values_and_gradients_are_those_of_dense_algebra(fused, edges):
    (graph, adjacency, states), layer = case(edges), UndirectedConv(5, 7, fused)
    scale, direction = adjacency.sum(1).rsqrt().diag(), torch.randn(9, 7)
    results = [
        (out, *torch.autograd.grad(out, [states, *layer.parameters()], direction))
        for out in (layer(graph, states), layer.linear(scale @ adjacency @ scale @ states))
    ]
    torch.testing.assert_close(*results)


def test_a_subclass_gets_its_own_message():
    class Unscaled(UndirectedConv):
        def message(self, edges):
            return {"message": edges.src["h"]}

    (graph, adjacency, states), layer = case(), Unscaled(5, 7)
    torch.testing.assert_close(layer(graph, states), layer.linear(adjacency @ states))


def test_too_few_states_never_reach_the_kernel():
    graph, _, states = case()
    with pytest.raises(ValueError, match="9 states"):
        UndirectedConv(5, 7)(graph, states[1:])
