import networkx as nx
import numpy as np
import pandas as pd
import pytest

from kgtoolkit.graph import COLUMNS, KnowledgeGraph
from kgtoolkit.sampling import paths
from kgtoolkit.sampling.paths import connecting_paths, hop_distances


def named_graph(facts):
    return KnowledgeGraph.from_pandas(pd.DataFrame(facts, columns=COLUMNS).astype(str))


@pytest.fixture(scope="module")
def graph():
    """Dense enough to have loops, parallel facts and opposite ones."""
    return named_graph(np.random.default_rng(0).integers([14, 3, 14], size=(36, 3)))


def both_ways(graph, without=None):
    network = nx.MultiDiGraph()
    network.add_nodes_from(range(graph.num_entities))
    for head, relation, tail in graph.triples.tolist():
        steps = (head, relation, tail), (tail, relation + graph.num_relations, head)
        if without not in steps:
            network.add_edges_from((start, end, key) for start, key, end in steps)
    return network


def as_lists(found):
    return sorted(path for group in found for path in group.tolist())


@pytest.mark.parametrize("max_length", [1, 2, 3, 4])
def test_paths_are_those_of_networkx(graph, max_length):
    inverses = graph.triples[::4, ::-1] + [0, graph.num_relations, 0]
    others = np.random.default_rng(1).integers([graph.num_entities, 6, graph.num_entities], size=(15, 3))
    total = 0
    for triple in np.concatenate([graph.triples[::2], inverses, others]):
        head, _, tail = triple
        walks = nx.all_simple_edge_paths(both_ways(graph, tuple(triple)), head, tail, max_length)
        expected = sorted([[start, key, end] for start, end, key in walk] for walk in walks if walk)
        assert as_lists(connecting_paths(graph, triple, max_length)) == expected
        total += len(expected)
    assert total


def test_distances_are_those_of_networkx(graph):
    near = nx.single_source_shortest_path_length(both_ways(graph), 0, cutoff=1)
    assert hop_distances(graph, 0, 1).tolist() == [near.get(node, 2) for node in range(graph.num_entities)]


def test_separate_components_have_no_path():
    graph = named_graph([("a", "r", "b"), ("c", "r", "d")])
    assert connecting_paths(graph, np.array([graph.triples[0, 0], 0, graph.triples[1, 2]]), 3) == []


def test_past_the_budget_paths_avoid_hubs(monkeypatch):
    routes = [fact for middle in ("hub", "quiet") for fact in (("from", "r", middle), (middle, "r", "to"))]
    graph = named_graph(routes + [("hub", "r", f"leaf{number}") for number in range(5)])
    start, quiet, end = map(graph.entities.names.tolist().index, ("from", "quiet", "to"))
    monkeypatch.setattr(paths, "_MOST_PATHS", 1)
    assert as_lists(connecting_paths(graph, np.array([start, 0, end]), 2)) == [[[start, 0, quiet], [quiet, 0, end]]]
