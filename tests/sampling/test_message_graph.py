import numpy as np
import pytest
import torch
from planted import random_graph

from kgtoolkit.sampling.message_graph import MessageGraph

GRAPH = random_graph(1, entities=30, facts=150)
EDGES, NONE = GRAPH.extended_triples(), np.empty(0, int)


def named_edges(block):
    source, destination = (block.nodes[ends] for ends in block.graph.edges())
    return np.column_stack([source, block.graph.edata["relation"], destination])


def as_set(edges):
    return set(map(tuple, edges.tolist()))


@pytest.mark.parametrize("edges_at_once", [1, 50, 10**6])
def test_chunks_hold_each_edge_once(edges_at_once):
    chunks = list(MessageGraph(GRAPH, "paper").chunks(edges_at_once, np.empty(0, int)))
    assert sorted(np.concatenate([named_edges(chunk) for chunk in chunks]).tolist()) == sorted(EDGES.tolist())
    receivers = np.concatenate([chunk.nodes[: chunk.graph.num_dst_nodes()] for chunk in chunks])
    assert receivers.tolist() == list(range(GRAPH.num_entities))


def test_a_sample_keeps_self_loops_and_few_edges_and_none_of_the_hidden():
    hidden, seeds = np.arange(0, len(GRAPH), 3), np.array([7, 2, 19])
    first, last = MessageGraph(GRAPH, "paper").sample(seeds, 2, 3, hidden, np.random.default_rng(0))
    assert last.nodes[:3].tolist() == seeds.tolist()
    assert first.nodes[: first.graph.num_dst_nodes()].tolist() == last.nodes.tolist()
    visible = as_set(GRAPH.without(GRAPH.triples[hidden]).extended_triples())
    for block in first, last:
        edges, receivers = named_edges(block), block.nodes[: block.graph.num_dst_nodes()]
        assert {(node, 2 * GRAPH.num_relations, node) for node in receivers} <= as_set(edges) <= visible
        assert block.graph.in_degrees().max() <= 4


def test_sampled_sums_are_unbiased():
    messages, rng, seeds = MessageGraph(GRAPH, "paper"), np.random.default_rng(0), np.arange(GRAPH.num_entities)
    blocks = [messages.sample(seeds, 1, 4, NONE, rng)[0] for _ in range(150)]
    sums = np.mean([np.bincount(block.graph.edges()[1], block.scale) for block in blocks], axis=0)
    np.testing.assert_allclose(sums, np.bincount(EDGES[:, 2], messages.scale), rtol=0.06)


def test_hiding_a_fact_silences_it_and_its_inverse():
    messages = MessageGraph(GRAPH, "paper")
    head, relation, tail = GRAPH.triples[5]
    silent = (messages.scale_without(np.array([5])) == 0).numpy()
    assert EDGES[silent].tolist() == [[head, relation, tail], [tail, relation + GRAPH.num_relations, head]]
    assert torch.all(messages.scale > 0)


def test_edge_numbers_find_facts_and_inverses():
    numbers = np.random.default_rng(0).permutation(2 * len(GRAPH))
    assert GRAPH.edge_numbers(EDGES[numbers]).tolist() == numbers.tolist()


def test_a_sample_follows_from_the_seed_whatever_the_thread_count():
    messages, seeds, drawn = MessageGraph(GRAPH, "paper"), np.arange(GRAPH.num_entities), []
    for threads in 1, 3, 4:
        torch.set_num_threads(threads)
        drawn.append(named_edges(messages.sample(seeds, 2, 3, NONE, np.random.default_rng(0))[0]).tolist())
        assert torch.get_num_threads() == threads
    assert drawn[0] == drawn[1] == drawn[2]
