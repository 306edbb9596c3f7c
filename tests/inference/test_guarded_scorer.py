from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from planted import random_graph

from kgtoolkit.graph import KnowledgeGraph, invert, with_inverses
from kgtoolkit.sampling.open_queries import OpenQueries


def ill_typed(rows, graph):
    """Whether the head, or the tail, shares no role with any entity that plays this one."""
    facts = graph.to_pandas()
    roles = [pd.crosstab(facts[end], facts["relation"] + end) for end in ("head", "tail")]
    has = pd.concat(roles, axis=1).fillna(0).gt(0).astype(int)
    fits = (has @ (has.T @ has)).stack()
    return np.any([fits[list(zip(rows[end], rows["relation"] + end, strict=True))] == 0 for end in ("head", "tail")], 0)


def test_queries_are_closed_by_sort_and_by_having_all_that_the_sort_has():
    facts = [(f"city{n}", "twin", f"city{n + 1}") for n in range(60)]
    facts += [(f"city{n}", "in", f"land{n % 30}") for n in range(10, 60)]
    graph = KnowledgeGraph.from_pandas(pd.DataFrame(facts, columns=["head", "relation", "tail"]))
    inside, contains = graph.relations.id("in") + np.array([0, graph.num_relations])
    asked = [("city3", inside), ("city20", inside), ("land3", inside), ("land3", contains), ("city3", contains)]
    queries = np.array([(graph.entities.id(name), relation) for name, relation in asked])
    assert OpenQueries(graph).closed(queries).tolist() == [False, True, True, False, True]


def test_hardly_any_query_of_a_held_out_fact_is_closed(world):
    graph = random_graph(0, entities=600, relations=12, facts=3000)
    for facts, held_out in (
        (world.data.graph, world.data.test),
        (graph.without(graph.triples[::10]), graph.triples[::10]),
    ):
        assert OpenQueries(facts).closed(with_inverses(held_out, facts.num_relations)[:, :2]).mean() < 0.03


def test_discoveries_on_the_demo_are_held_out_facts_and_never_of_the_wrong_types(world):
    found = replace(world, data=replace(world.data, self_split=False)).discover(100)
    assert (found["status"] != "new").mean() > 0.8
    assert not ill_typed(found, world.data.whole).any()
    assert not ill_typed(world.discover(100), world.data.whole).any()


def test_a_query_that_makes_no_sense_has_no_likely_answer(world):
    triple = world.reasoner().triple("China", "city_in", "Kharkiv")[None]
    scorer = world.reasoner().scorer
    assert scorer.unguarded.score(triple) > np.median(scorer.unguarded.score(world.data.train))
    assert world.score([("China", "city_in", "Kharkiv")])["probability"][0] < 0.01
    assert world.explain("China", "city_in", "Kharkiv").probability < 0.01
    assert world.predict("China", "city_in")["probability"].max() < 0.1
    assert world.predict(relation="city_in", tail="Kharkiv")["probability"].max() < 0.1


@pytest.mark.parametrize("model", ["paths", "hogrn", "complex"])
def test_discoveries_on_a_planted_graph_are_the_missing_fathers(trained, model):
    run = trained(model)
    found = run.discover(20)
    assert (found["status"] != "new").mean() >= 0.5
    assert not ill_typed(found, run.data.whole).any()


@pytest.mark.parametrize("model", ["paths", "complex"])
def test_open_queries_and_known_facts_keep_their_scores(trained, model):
    data, scorer = trained(model).data, trained(model).reasoner().scorer
    queries = with_inverses(data.test, data.graph.num_relations)[: len(data.test), :2]
    np.testing.assert_array_equal(scorer.score_all(queries), scorer.unguarded.score_all(queries))
    np.testing.assert_array_equal(scorer.score(data.train), scorer.unguarded.score(data.train))


def test_a_model_of_vectors_keeps_the_order_of_a_closed_querys_answers(trained):
    graph, scorer = trained("complex").data.graph, trained("complex").reasoner().scorer
    query = np.array([[graph.entities.id("town1"), graph.relations.id("father")]])
    (lowered,), (scores,) = scorer.score_all(query), scorer.unguarded.score_all(query)
    assert lowered.max() < scores.max()
    assert (np.diff(lowered[np.argsort(scores)]) >= -1e-6).all()


def test_a_path_model_still_gives_a_triple_one_score_from_either_end(trained):
    graph, scorer = trained("paths").data.graph, trained("paths").reasoner().scorer
    triples = np.random.default_rng(0).integers([graph.num_entities, 4, graph.num_entities], size=(500, 3))
    scores = scorer.score(triples)
    assert (scores < scorer.unguarded.score(triples)).any()
    np.testing.assert_allclose(scorer.score(invert(triples, 4)), scores, atol=1e-4)
