import pytest
import torch
from torch.nn import functional

from kgtoolkit.graph.dgl_import import import_dgl
from kgtoolkit.nn.communicative_conv import CommunicativeConv


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("count", [0, 30])
def test_values_are_those_of_incidence_matrices(last, count):
    torch.manual_seed(0)
    graph, layer = import_dgl().graph(tuple(torch.randint(8, (2, count))), num_nodes=9), CommunicativeConv(5, last)
    states, (own, first, relation, asked) = torch.randn(9, 5), torch.randn(4, count, 5)
    leaves, enters = (functional.one_hot(ends, 9).float() for ends in graph.edges())

    gated = (
        own * layer.gate(layer.hidden(torch.cat([asked, (leaves - enters) @ states + relation], 1)).relu()).sigmoid()
    )
    expected = enters.T @ gated, gated
    if not last:
        nodes = layer.node(states + enters.T @ gated).relu()
        expected = nodes, (first + layer.edge((gated + ((leaves - enters) @ nodes + relation).tanh()).relu())).relu()
    torch.testing.assert_close(layer(graph, states, {"e": own, "e_first": first, "z": relation, "q": asked}), expected)
