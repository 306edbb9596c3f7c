"""The sampler against networkx, on random multigraphs."""

from itertools import product

import networkx as nx
import numpy as np
import pytest
import torch

from kgtoolkit.errors import KGError
from kgtoolkit.graph import KnowledgeGraph, Vocabulary, invert
from kgtoolkit.graph.dgl_import import import_dgl
from kgtoolkit.sampling import SubgraphSampler, subgraph_facts

RELATIONS = 3
KINDS = ["enclosing", "directed", "neighbour-enhanced"]
LIFTED = {"max_nodes": None, "max_neighbours": None, "max_searched": None}
TIGHT = {"max_nodes": 6, "max_neighbours": 3, "max_searched": 12}


def graph_of(facts, entities):
    names = Vocabulary.of("entity", map(str, range(entities))), Vocabulary.of("relation", map(str, range(RELATIONS)))
    return KnowledgeGraph(*names, np.array(facts, np.int64).reshape(-1, 3))


def random_case(seed):
    """A graph with self-loops, parallel facts and a lone entity; its own facts, other triples, and loops to ask."""
    rng = np.random.default_rng(seed)
    entities = int(rng.integers(8, 30))
    facts = rng.integers((entities - 1, RELATIONS, entities - 1), size=(int(entities * rng.uniform(0.7, 2.5)), 3))
    facts[:2, 2] = facts[:2, 0]
    graph = graph_of([*facts, *facts[2:5, ::-1], *(facts[3:6] * [1, 0, 1])], entities)
    others = rng.integers((entities, RELATIONS, entities), size=(8, 3))
    others[0, 2], others[1, 2] = others[0, 0], entities - 1
    return graph, np.concatenate([facts[:8], others])


def described(batch):
    """Each subgraph as its labels by entity and its sorted facts."""
    entities, labels = batch.ndata["entity"].tolist(), list(map(tuple, batch.ndata["distances"].tolist()))
    facts, subgraphs, node, edge = list(map(tuple, subgraph_facts(batch).tolist())), [], 0, 0
    for nodes, edges in zip(batch.batch_num_nodes().tolist(), batch.batch_num_edges().tolist(), strict=True):
        labelled = dict(zip(entities[node : node + nodes], labels[node : node + nodes], strict=True))
        assert len(labelled) == nodes
        subgraphs.append((labelled, sorted(facts[edge : edge + edges])))
        node, edge = node + nodes, edge + edges
    return subgraphs


def undirected(nodes, facts):
    graph = nx.Graph((head, tail) for head, _, tail in facts)
    graph.add_nodes_from(nodes)
    return graph


def distances(graph, root, other, hops):
    return nx.single_source_shortest_path_length(graph.subgraph(set(graph) - ({other} - {root})), root, hops)


def reference(graph, triple, hops, kind):
    head, _, tail = triple = tuple(triple.tolist())
    facts = [fact for fact in map(tuple, graph.triples.tolist()) if fact != triple]
    whole = undirected(range(graph.num_entities), facts)
    near = distances(whole, head, tail, hops), distances(whole, tail, head, hops)
    if kind == "directed":
        forward = nx.DiGraph(fact[::2] for fact in facts)
        forward.add_nodes_from(whole)
        along = distances(forward, head, tail, hops), distances(forward.reverse(), tail, head, hops)
        near = along if (along[0].keys() & along[1].keys()) - {head, tail} else near
    enclosing = (near[0].keys() & near[1].keys()) | {head, tail}
    nodes, on_paths = set(enclosing), set()
    if kind == "neighbour-enhanced":
        for root, other, reached in ((head, tail, near[0]), (tail, head, near[1])):
            allowed = whole.subgraph(set(whole) - ({other} - {root}))
            nodes |= reached.keys()
            for node in reached:
                for path in nx.all_shortest_paths(allowed, root, node):
                    on_paths |= set(map(frozenset, nx.utils.pairwise(path)))
    labels = {node: (near[0].get(node, hops + 1), near[1].get(node, hops + 1)) for node in nodes}
    labels |= {head: (0, 0)} if head == tail else {head: (0, 1), tail: (1, 0)}
    return labels, [fact for fact in facts if set(fact[::2]) <= enclosing or frozenset(fact[::2]) in on_paths]


@pytest.mark.parametrize(("kind", "hops"), list(product(KINDS, [1, 2, 3])))
def test_lifted_limits_give_the_definition(kind, hops):
    sampler = SubgraphSampler(hops, kind, **LIFTED)
    for graph, triples in map(random_case, range(15)):
        assert described(sampler(graph, triples)) == [reference(graph, triple, hops, kind) for triple in triples]


@pytest.mark.parametrize(("kind", "limits"), list(product(KINDS, [LIFTED, TIGHT])))
class TestWithAndWithoutLimits:
    def test_holding_the_triple_changes_nothing(self, kind, limits):
        sampler = SubgraphSampler(3, kind, **limits)
        for graph, triples in map(random_case, range(8)):
            for triple in triples[:, None]:
                holding, lacking = graph.with_triples(graph.triples, triple), graph.without(triple)
                assert described(sampler(holding, triple)) == described(sampler(lacking, triple))

    def test_a_hidden_fact_is_as_good_as_absent(self, kind, limits):
        sampler = SubgraphSampler(3, kind, **limits)
        for graph, triples in map(random_case, range(6)):
            facts = triples[2:12]  # the graph holds six of them
            hidden = facts.repeat(len(triples), axis=0)
            expected = [each for fact in facts for each in described(sampler(graph.without(fact[None]), triples))]
            assert described(sampler(graph, np.tile(triples, (len(facts), 1)), hidden)) == expected

    def test_a_search_is_not_shared_across_hidden_facts(self, kind, limits):
        sampler, (graph, triples) = SubgraphSampler(2, kind, **limits), random_case(3)
        for triple in triples[8:, None]:
            expected = [described(sampler(graph.without(fact), triple))[0] for fact in graph.triples[:, None]]
            assert described(sampler(graph, triple.repeat(len(graph), axis=0), graph.triples)) == expected

    @pytest.mark.parametrize("relation", [0, RELATIONS])
    def test_candidates_that_share_a_search_get_their_own_subgraphs(self, kind, limits, relation):
        for seed in range(9):
            sampler, (graph, triples) = SubgraphSampler(1 + seed % 3, kind, **limits), random_case(seed)
            candidates = np.array([(triples[2, 0], relation, tail) for tail in range(graph.num_entities)])
            alone = [described(sampler(graph, triple))[0] for triple in candidates[:, None]]
            assert described(sampler(graph, candidates)) == alone


@pytest.mark.parametrize("kind", ["enclosing", "neighbour-enhanced"])
def test_a_budget_keeps_part_of_the_subgraph_with_its_shortest_path(kind):
    sampler, cut = SubgraphSampler(3, kind, max_nodes=6, max_neighbours=2, max_searched=None), 0
    for graph, triples in map(random_case, range(15)):
        for triple, (labels, facts) in zip(triples, described(sampler(graph, triples)), strict=True):
            all_labels, all_facts = reference(graph, triple, 3, kind)
            assert len(labels) <= sampler.most_nodes(graph) <= (6 if kind == "enclosing" else 10)
            assert labels.items() <= all_labels.items()
            assert facts == [fact for fact in all_facts if set(fact[::2]) <= labels.keys()]
            cut += len(labels) < len(all_labels)
            head, _, tail = triple
            whole, kept = undirected(all_labels, all_facts), undirected(labels, facts)
            if nx.has_path(whole, head, tail) and (length := nx.shortest_path_length(whole, head, tail)) <= 4:
                assert nx.shortest_path_length(kept, head, tail) == length
    assert cut > 50


def test_short_paths_come_first_and_then_those_through_rare_entities():
    long, through_hub, rare = (
        [(0, 0, 2), (2, 0, 3), (3, 0, 1)],
        [(0, 0, 4), (4, 0, 1), (4, 0, 6)],
        [(0, 0, 5), (5, 0, 1)],
    )
    graph, triple = graph_of(long + through_hub + rare, 7), np.array([[0, 1, 1]])
    kept = [SubgraphSampler(2, "enclosing", max_nodes=most)(graph, triple).ndata["entity"] for most in (3, 4, 5, 6)]
    assert [set(nodes.tolist()) - {0, 1} for nodes in kept] == [{5}, {4, 5}, {4, 5}, {2, 3, 4, 5}]


def test_a_directed_subgraph_leaves_out_paths_against_the_facts_unless_it_has_no_other():
    graph = graph_of([[0, 0, 2], [2, 0, 1], [3, 0, 0], [3, 0, 1]], 4)
    forward, backward = described(SubgraphSampler(1, "directed")(graph, np.array([[0, 1, 1], [1, 1, 0]])))
    assert forward == ({0: (0, 1), 1: (1, 0), 2: (1, 1)}, [(0, 0, 2), (2, 0, 1)])
    assert backward[0].keys() == {0, 1, 2, 3}


def test_neighbours_are_spread_over_relations():
    graph = graph_of([*((0, 0, tail) for tail in range(2, 20)), (0, 1, 20), (21, 0, 0)], 22)
    [(_, facts)] = described(SubgraphSampler(max_neighbours=3)(graph, np.array([[0, 2, 1]])))
    assert facts == [(0, 0, 2), (0, 1, 20), (21, 0, 0)]


def test_a_search_goes_round_a_hub():
    hub, around = [(2, 0, end) for end in (0, *range(4, 30))], [(0, 0, 3), (3, 0, 30)]
    graph, triple = graph_of(hub + around, 31), np.array([[0, 1, 1]])
    [(labels, _)] = described(SubgraphSampler(2, max_neighbours=None, max_searched=10)(graph, triple))
    assert labels.keys() == {0, 1, 2, 3, 30}


def test_the_batch_is_one_that_dgl_can_take_apart():
    graph, triples = random_case(0)
    subgraphs = import_dgl().unbatch(SubgraphSampler(target_edge=True)(graph, invert(triples, RELATIONS)))
    for triple, subgraph, (_, facts) in zip(
        triples, subgraphs, described(SubgraphSampler()(graph, triples)), strict=True
    ):
        head, relation, tail = triple.tolist()
        first, *rest = map(tuple, subgraph_facts(subgraph).tolist())
        assert (first, sorted(rest)) == ((head, relation, tail), facts)
        assert subgraph.ndata["entity"][[0, int(head != tail)]].tolist() == [head, tail]
        assert (subgraph.edata["target_relation"] == relation).all()


def test_threads_change_nothing(monkeypatch):
    graph, triples = random_case(1)
    triples, results = np.tile(triples, (30, 1)), []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        batch = SubgraphSampler()(graph, triples, np.resize(graph.triples, triples.shape))
        results.append((described(batch), torch.stack(batch.edges()).tolist()))
    assert results[0] == results[1]


def test_subgraphs_larger_than_the_first_buffer():
    graph, triple = graph_of([(end, 0, middle) for end in (0, 1) for middle in range(2, 300)], 300), np.array([0, 1, 1])
    sampler = SubgraphSampler(1, "enclosing", **LIFTED)
    assert described(sampler(graph, np.tile(triple, (3, 1)))) == 3 * [reference(graph, triple, 1, "enclosing")]


def test_no_facts_and_no_triples():
    graph = graph_of([], 2)
    assert described(SubgraphSampler()(graph, np.array([[0, 0, 1]]))) == [({0: (0, 1), 1: (1, 0)}, [])]
    assert SubgraphSampler()(graph, np.empty((0, 3), np.int64)).num_nodes() == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"hops": 0}, "hops"),
        ({"hops": 17}, "hops"),
        ({"kind": "enclosed"}, "enclosing"),
        ({"max_nodes": -1}, "negative"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(KGError, match=message):
        SubgraphSampler(**arguments)


@pytest.mark.parametrize(
    ("triples", "hidden", "message"),
    [
        ([0, 0, 1], None, "shape"),
        ([[0, 0, 2]], None, "lacks"),
        ([[-1, 0, 1]], None, "lacks"),
        ([[0, 2 * RELATIONS, 1]], None, "lacks"),
        ([[0, 0, 1]], [[2, 0, 0]], "lacks"),
        ([[0, 0, 1], [0, 1, 1]], [[0, 0, 1]], "hide"),
    ],
)
def test_bad_triples(triples, hidden, message):
    with pytest.raises(KGError, match=message):
        SubgraphSampler()(graph_of([(0, 0, 1)], 2), triples, hidden)
