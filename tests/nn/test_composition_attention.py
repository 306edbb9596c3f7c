import numpy as np
import pytest
import torch

from kgtoolkit.graph.conversion import flat_graph
from kgtoolkit.nn import CompositionAttention, messages

NODES, RELATIONS, DIM = 23, 3, 37
SCALINGS = ["paper", "authors"]


def extended_edges():
    """Facts, inverses and self-loops. Node 0 is a hub, the last node has no fact, and one fact is a loop."""
    rng = np.random.default_rng(0)
    facts = rng.integers([NODES - 1, RELATIONS, NODES - 1], size=(50, 3))
    facts[:15, 2], facts[-1] = 0, (4, 1, 4)
    facts = np.unique(facts, axis=0).tolist()
    inverses = [(tail, relation + RELATIONS, head) for head, relation, tail in facts]
    return np.array(facts + inverses + [(node, 2 * RELATIONS, node) for node in range(NODES)])


@pytest.fixture
def inputs():
    torch.manual_seed(0)
    entities, relations = torch.randn(NODES, DIM), 0.5 * torch.randn(2 * RELATIONS + 1, DIM)
    return flat_graph(extended_edges(), NODES), entities.requires_grad_(), relations.requires_grad_()


@pytest.fixture(params=["kernel", "dgl", "gathered"])
def fused(request, monkeypatch):
    if request.param == "gathered":  # what runs on a GPU
        monkeypatch.setattr(messages, "_through_dgl", messages.over_gathered)
    return request.param == "kernel"


def dense_weights(h, z, scaling):
    """Equations 3 and 5, and the scale of equation 4, as [relation, target, source]."""
    source, relation, target = extended_edges().T
    adjacency = torch.zeros(len(z), NODES, NODES)
    adjacency[relation, target, source] = 1
    groups = [adjacency] if scaling == "paper" else adjacency.split(RELATIONS)
    scaled = []
    for group in groups:
        root = torch.diag(group.sum((0, 2)).rsqrt().nan_to_num(posinf=0))
        scaled.append(root @ group @ root / len(groups))
    projected = h @ torch.diag_embed(z)
    return torch.cat(scaled) * torch.tanh(projected @ projected.mT)


def dense_messages(h, z, scaling):
    """Equation 4, before its sum over relations."""
    return dense_weights(h, z, scaling) @ h @ torch.diag_embed(z)


def assert_same_values_and_gradients(actual, expected, parameters):
    upstream = torch.randn(expected.shape)
    results = ((out, *torch.autograd.grad(out, parameters, upstream)) for out in (actual, expected))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("size", [0.1, 1, 5], ids=["linear", "curved", "saturated"])
def test_layer_is_equations_3_to_5(inputs, fused, scaling, size):
    graph, h, z = inputs
    actual = CompositionAttention(scaling, dropout=0.5, fused=fused).eval()(graph, size * h, z)
    expected = dense_messages(size * h, z, scaling).sum(0)
    assert_same_values_and_gradients(actual / size**2, expected / size**2, (h, z))
    assert set(graph.edata) == {"relation"} and not graph.ndata


@pytest.mark.parametrize("scaling", SCALINGS)
def test_edge_weights_are_the_normalised_attentions(inputs, scaling):
    source, relation, target = extended_edges().T
    expected = dense_weights(*inputs[1:], scaling)[relation, target, source]
    torch.testing.assert_close(CompositionAttention(scaling).edge_weights(*inputs), expected)


def test_dropout_acts_on_the_forward_and_inverse_sums_apart(inputs, fused):
    graph, h, z = inputs
    rate, actual = 0.25, CompositionAttention(dropout=0.25, fused=fused)(graph, h, z)
    forward, inverse, loop = (part.sum(0) for part in dense_messages(h, z, "paper").split(RELATIONS))
    options = torch.stack([loop + (a * forward + b * inverse) / (1 - rate) for a in (0, 1) for b in (0, 1)])
    chosen = (options - actual).abs().argmin(0, keepdim=True)
    assert_same_values_and_gradients(actual, options.gather(0, chosen)[0], (h, z))
    shares = np.bincount(chosen[0, (forward != 0) & (inverse != 0)]) / ((forward != 0) & (inverse != 0)).sum().item()
    np.testing.assert_allclose(shares, np.outer([rate, 1 - rate], [rate, 1 - rate]).ravel(), atol=0.06)


def test_the_kernel_is_picked_for_float32_only(inputs, monkeypatch):
    graph, h, z = inputs
    monkeypatch.setattr(messages, "_through_dgl", lambda *_: pytest.fail("the UDF ran"))
    CompositionAttention()(graph, h, z)
    with pytest.raises(pytest.fail.Exception):
        CompositionAttention()(graph, h.double(), z.double())


def test_a_subclass_gets_its_own_message(inputs):
    class Subtraction(CompositionAttention):
        def message(self, edges):
            return {"message": edges.src["h"] - edges.data["z"]}

    _, h, z = inputs
    expected = torch.zeros(NODES, DIM)
    for source, relation, target in extended_edges():
        expected[target] += h[source] - z[relation]
    torch.testing.assert_close(Subtraction()(*inputs), expected)


def test_a_graph_changed_in_place_is_read_again(inputs):
    (graph, h, z), layer, edges = inputs, CompositionAttention(), extended_edges()
    layer(graph, h, z)
    graph.edata["relation"][0] = edges[0, 1] = (edges[0, 1] + 1) % RELATIONS
    torch.testing.assert_close(layer(graph, h, z), layer(flat_graph(edges, NODES), h, z))
    # The relation ids stay as they are, and only the last edge's source moves.
    graph.remove_edges(len(edges) - 1)
    graph.add_edges(0, NODES - 1, {"relation": torch.tensor([2 * RELATIONS])})
    edges[-1, 0] = 0
    torch.testing.assert_close(layer(graph, h, z), layer(flat_graph(edges, NODES), h, z))


def test_a_graph_with_no_edges_gives_zeros(inputs, fused):
    graph = flat_graph(np.empty((0, 3), np.int64), NODES)
    assert torch.equal(CompositionAttention(fused=fused)(graph, *inputs[1:]), torch.zeros(NODES, DIM))


def test_tables_that_do_not_fit_the_graph_are_refused(inputs):
    graph, h, z = inputs
    with pytest.raises(ValueError, match="relation ids must be from 0 to 4"):
        CompositionAttention()(graph, h, z[:5])
    with pytest.raises(ValueError, match="shape 23 × 37"):
        CompositionAttention()(graph, h[:-1], z)


def test_results_do_not_depend_on_the_thread_count(inputs):
    before, results = torch.get_num_threads(), []
    try:
        for threads in 1, 2:
            torch.set_num_threads(threads)
            out = CompositionAttention()(*inputs)
            results.append((out, *torch.autograd.grad(out, inputs[1:], out)))
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(*results, rtol=0, atol=0)
