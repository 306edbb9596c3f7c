import networkx as nx
import numpy as np
import pandas as pd
import pytest

from kgtoolkit import KGError
from kgtoolkit.graph import COLUMNS, Dataset, KnowledgeGraph, Vocabulary, invert
from kgtoolkit.graph.dgl_import import import_dgl
from kgtoolkit.graph.triples import as_stored, triple_keys
from kgtoolkit.io import load

RELATIONS = ["r", "r_inverse", "r_reverse", "self"]


def table(*rows):
    return pd.DataFrame(rows, columns=COLUMNS)


def as_set(rows):
    return set(map(tuple, np.asarray(rows).tolist()))


@pytest.fixture
def frame():
    rows = np.random.default_rng(0).integers([12, 4, 12], size=(90, 3))
    return table(*[(f"e{head}", RELATIONS[relation], f"e{tail}") for head, relation, tail in rows])


@pytest.fixture
def graph(frame):
    return KnowledgeGraph.from_pandas(frame)


def test_a_graph_is_the_set_of_its_facts(frame, graph):
    assert as_set(graph.to_pandas()) == as_set(frame) and len(graph) == len(as_set(frame)) < len(frame)
    assert np.array_equal(KnowledgeGraph.from_pandas(frame[::-1]).triples, graph.triples)
    assert as_set(graph.without(graph.triples[:5]).triples) == as_set(graph.triples[5:])


def test_the_extended_set_has_inverses_and_self_loops(graph):
    facts = as_set(graph.triples)
    inverses = {(tail, relation + 4, head) for head, relation, tail in facts}
    assert as_set(graph.extended_triples()) == facts | inverses | {(node, 8, node) for node in range(12)}
    assert np.array_equal(as_stored(invert(graph.triples, 4), 4), graph.triples)


def test_indexes_agree_with_a_search(graph):
    directed = {fact for fact in as_set(graph.extended_triples()) if fact[1] < 8}
    everything = np.array(list(np.ndindex(12, 8, 12)))
    assert as_set(everything[graph.answers.contains(everything)]) == directed
    queries = np.array(list(np.ndindex(12, 8)))
    rows, answers = graph.answers.answers(queries)
    assert as_set(np.column_stack([queries[rows], answers])) == directed
    assert graph.answers.counts(queries).tolist() == [
        sum(fact[:2] == tuple(query) for fact in directed) for query in queries
    ]
    assert as_set(graph.answers.queries()) == {fact[:2] for fact in directed}
    offsets, relation, neighbour = graph.adjacency
    assert list(zip(np.repeat(range(12), np.diff(offsets)), relation, neighbour, strict=True)) == sorted(directed)
    assert graph.degrees.tolist() == [graph.to_networkx().degree(name) for name in graph.entities.names]


def test_keys_never_overflow():
    with pytest.raises(KGError, match="more than can be indexed"):
        triple_keys(np.zeros((1, 3), np.int64), 10**9, 10)


def test_networkx(frame, graph):
    assert as_set(KnowledgeGraph.from_networkx(graph.to_networkx()).to_pandas()) == as_set(frame)
    assert len(KnowledgeGraph.from_networkx(nx.path_graph(3))) == 4
    with pytest.raises(KGError, match="has no 'type'"):
        KnowledgeGraph.from_networkx(nx.DiGraph([(1, 2, {"type": "r"}), (2, 3)]))


def test_dgl(frame, graph):
    heterograph = graph.to_dgl()
    assert (len(heterograph.etypes), heterograph.num_edges()) == (9, 2 * len(graph) + 12)
    assert as_set(load(heterograph).whole.to_pandas()) == as_set(frame)
    foreign = import_dgl().heterograph({("user", "likes", "film"): ([0], [0])})
    assert as_set(KnowledgeGraph.from_dgl(foreign).to_pandas()) == {("user:0", "likes", "film:0")}


def test_a_vocabulary_grows_without_renumbering():
    vocabulary = Vocabulary.of("entity", ["Peru", "Chile"]).described(pd.DataFrame({"id": ["Peru"], "name": ["Perú"]}))
    grown, ids = vocabulary.extended(pd.Series(["Fiji", "Chile", "Cuba"]))
    assert ids.tolist() == [3, 1, 2]
    assert grown.readable(np.arange(4)) == ["Perú", "Chile", "Cuba", "Fiji"]
    assert grown.ids(["Perú", "Peru", "Mali", ""]).tolist() == [0, 0, -1, -1]
    with pytest.raises(KGError, match="Did you mean 'Chile'"):
        grown.id("Chlie")


def test_training_sees_nothing_of_the_test_split():
    frames = {"train": table(("b", "r", "c")), "valid": table(("c", "r", "d")), "test": table(("a", "r", "b"))}
    data = Dataset.from_frames(frames)
    assert data.known.contains(data.test).all()
    assert data.without_test().graph.entities.names.tolist() == ["b", "c", "d"]
    assert not data.without_test().known.contains(data.test).any()
    assert Dataset.from_frames(frames | {"test": table(("b", "r", "a"))}).fingerprint != data.fingerprint
