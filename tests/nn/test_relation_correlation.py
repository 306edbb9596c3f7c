import numpy as np
import pytest
import torch
from planted import random_graph

from kgtoolkit.nn.relation_correlation import RelationCorrelation
from kgtoolkit.sampling import SubgraphSampler


def pattern_of(source, destination, head, tail):
    ends = source, destination
    holds = [ends == (head, tail), ends == (tail, head)]
    holds += [destination == head, source == head, destination == tail, source == tail]
    return holds.index(True) if any(holds) else None


def edge_by_edge(layer, facts, triple, relations, correlated):
    head, target, tail = triple
    by_pattern = [[] for _ in range(6)]
    for source, relation, destination in facts:
        pattern = pattern_of(source, destination, head, tail)
        if pattern is not None and [source, relation, destination] != triple:
            weight = 3 * layer.logits[target, pattern].softmax(0)[relation] if correlated else 1
            by_pattern[pattern].append(weight * layer.by_pattern(relations[relation]).view(6, 5)[pattern])
    return sum((sum(messages) / len(messages) for messages in by_pattern if messages), torch.zeros(5)) / 6


@pytest.mark.parametrize("correlated", [False, True])
def test_values_and_gradients_are_the_equations(correlated):
    torch.manual_seed(0)
    graph, layer = random_graph(0, entities=7), RelationCorrelation(3, 5)
    torch.nn.init.normal_(layer.logits)
    triples, relations = np.concatenate([graph.triples[:12], [[2, 1, 2]]]), torch.randn(3, 5, requires_grad=True)
    batch = SubgraphSampler(1, max_nodes=None, max_neighbours=None, target_edge=True)(graph, triples)
    facts = np.unique(graph.triples, axis=0).tolist()
    expected = torch.stack([edge_by_edge(layer, facts, triple, relations, correlated) for triple in triples.tolist()])
    actual, direction = layer(batch, relations, torch.from_numpy(triples[:, 1]), correlated), torch.randn(13, 5)
    results = [
        (out, *torch.autograd.grad(out, [relations, *layer.parameters()], direction, materialize_grads=True))
        for out in (actual, expected)
    ]
    torch.testing.assert_close(*results)


def test_no_edge_at_a_target_gives_zeros():
    batch = SubgraphSampler(target_edge=True)(random_graph(0, facts=0), np.array([[0, 1, 2]]))
    assert RelationCorrelation(3, 5)(batch, torch.randn(3, 5), torch.tensor([1])).tolist() == [[0] * 5]
