import numpy as np
import pytest
import torch
from planted import family

from kgtoolkit.graph.dgl_import import import_dgl
from kgtoolkit.nn import SubgraphReadout
from kgtoolkit.sampling import SubgraphSampler


@pytest.fixture(scope="module")
def case():
    graph = family(6).graph
    triples = np.concatenate([graph.triples[:2], [[4, 0, 4]], graph.triples[-2:]])
    return triples, SubgraphSampler()(graph, triples)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["kernel", "torch"])
@pytest.mark.parametrize("hidden_dim", [0, 6])
def test_scores_and_gradients_come_from_the_mean_the_head_and_the_tail(case, dtype, hidden_dim):
    triples, batch = case
    torch.manual_seed(0)
    readout, targets = SubgraphReadout(4 + 3, 2, hidden_dim).to(dtype), torch.randn(5, 2, dtype=dtype)
    layers = [torch.randn(batch.num_nodes(), dim, dtype=dtype, requires_grad=True) for dim in (4, 3)]
    with batch.local_scope():
        batch.ndata["first"], batch.ndata["second"] = layers
        subgraphs = import_dgl().unbatch(batch)
    rows = []
    for (head, _, tail), subgraph, target in zip(triples.tolist(), subgraphs, targets, strict=True):
        place = subgraph.ndata["entity"].tolist().index
        tables = subgraph.ndata["first"], subgraph.ndata["second"]
        parts = [part for states in tables for part in (states.mean(0), states[place(head)], states[place(tail)])]
        rows.append(torch.cat([*parts, target]))
    results = [
        (scores, *torch.autograd.grad(scores.square().sum(), layers))
        for scores in (readout(batch, layers, targets), readout.output(readout.hidden(torch.stack(rows)))[:, 0])
    ]
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-5)


def test_too_few_states_never_reach_the_kernel(case):
    with pytest.raises(ValueError, match="states from each layer"):
        SubgraphReadout(4, 2)(case[1], [torch.ones(3, 4)], torch.ones(5, 2))
