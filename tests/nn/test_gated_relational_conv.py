import pytest
import torch

from kgtoolkit.graph.dgl_import import import_dgl
from kgtoolkit.nn import GatedRelationalConv

NODES, RELATIONS = 9, 4


def case(edges=40, layer_type=GatedRelationalConv, **options):
    """Forty edges among nine nodes include loops and parallel ones. No two sizes are alike."""
    torch.manual_seed(0)
    graph = import_dgl().graph(tuple(torch.randint(NODES - 1, (2, edges))), num_nodes=NODES)
    graph.edata["relation"], graph.edata["target_relation"] = torch.randint(RELATIONS, (2, edges))
    layer = layer_type(5, 19, RELATIONS, bases=3, relation_dim=11, **options)
    torch.nn.init.normal_(layer.coefficients, std=0.5)  # the first ones hardly tell relations apart
    return layer, graph, torch.randn(NODES, 5, requires_grad=True), torch.randn(RELATIONS, 11, requires_grad=True)


def with_a_matrix_for_each_relation(layer, graph, states, relations):
    matrices = torch.einsum("rb,boi->roi", layer.coefficients, layer.bases.weight.view(3, 19, 5))
    rows = list(states @ layer.own.weight.T)
    fields = *graph.edges(), graph.edata["relation"], graph.edata["target_relation"]
    for source, destination, relation, target in zip(*fields, strict=True):
        context = torch.cat([states[source], states[destination], relations[relation], relations[target]])
        gate = layer.gate(layer.hidden(context).relu()).sigmoid()
        rows[destination] = rows[destination] + gate * (matrices[relation] @ states[source])
    return torch.stack(rows)


def with_gradients(out, layer, *inputs):
    direction = torch.arange(out.numel()).view_as(out).sin()
    return out, *torch.autograd.grad(out, [*inputs, *layer.parameters()], direction, materialize_grads=True)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("edges", [0, 40])
def test_values_and_gradients_are_the_equations(fused, edges):
    layer, graph, *inputs = case(edges, fused=fused)
    expected = with_gradients(with_a_matrix_for_each_relation(layer, graph, *inputs), layer, *inputs)
    torch.testing.assert_close(with_gradients(layer(graph, *inputs), layer, *inputs), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("fused", [True, False])
def test_nodes_can_share_the_rows_of_a_table(fused):
    layer, graph, states, relations = case(fused=fused)
    table, rows = states[:3], torch.randint(3, (NODES,))
    shared, apart = layer(graph, table, relations, rows), layer(graph, table[rows], relations)
    results = [with_gradients(out, layer, table, relations) for out in (shared, apart)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    with pytest.raises(ValueError, match="rows must be from 0 to 2"):
        layer(graph, table, relations, rows + 3)


@pytest.mark.parametrize("fused", [True, False])
def test_without_a_gate_it_is_an_rgcn(fused):
    (_, graph, states, _), layer = case(), GatedRelationalConv(5, 19, RELATIONS, bases=3, relation_dim=0, fused=fused)
    source, destination = graph.edges()
    counts = torch.zeros(RELATIONS, NODES, NODES)
    counts.index_put_((graph.edata["relation"], destination, source), torch.ones(40), accumulate=True)
    del graph.edata["target_relation"]
    bases = layer.bases.weight.view(3, 19, 5)
    dense = layer.own(states) + torch.einsum("rds,si,rb,boi->do", counts, states, layer.coefficients, bases)
    results = [with_gradients(out, layer, states) for out in (layer(graph, states), dense)]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_the_kernel_drops_the_edges_that_the_udf_does():
    results = []
    for fused in (True, False):
        layer, graph, *inputs = case(edge_dropout=0.5, fused=fused)
        results.append(with_gradients(layer(graph, *inputs), layer, *inputs))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)
    whole = with_a_matrix_for_each_relation(layer, graph, *inputs)
    assert not torch.allclose(results[0][0], whole, atol=0.01)
    torch.testing.assert_close(layer.eval()(graph, *inputs), whole)


def test_a_subclass_gets_its_own_message():
    class Counting(GatedRelationalConv):
        def message(self, edges):
            return {"message": torch.ones(len(edges.src["h"]), 19)}

    layer, graph, states, relations = case(layer_type=Counting)
    torch.testing.assert_close(layer(graph, states, relations), layer.own(states) + graph.in_degrees()[:, None])


def test_double_precision_and_32_bit_ids():
    layer, graph, states, relations = case()
    expected = layer(graph, states, relations)
    torch.testing.assert_close(layer(graph.int(), states, relations), expected)
    torch.testing.assert_close(layer.double()(graph, states.double(), relations.double()).float(), expected)


@pytest.mark.parametrize("field", ["relation", "target_relation"])
@pytest.mark.parametrize("wrong", [-1, RELATIONS])
def test_ids_out_of_range_never_reach_the_kernel(field, wrong):
    layer, graph, states, relations = case()
    graph.edata[field][3] = wrong
    with pytest.raises(ValueError, match="from 0 to 3"):
        layer(graph, states, relations)


def test_tables_of_the_wrong_size_never_reach_the_kernel():
    layer, graph, states, relations = case()
    for inputs in ((states[1:], relations), (states, relations.repeat(2, 1))):
        with pytest.raises(ValueError, match="9 states and 4 relation vectors"):
            layer(graph, *inputs)
