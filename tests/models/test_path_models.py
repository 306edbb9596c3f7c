from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from planted import family_splits, inductive_family, random_graph

import kgtoolkit as kg
from kgtoolkit.graph import invert
from kgtoolkit.models.auto import CHOICES, Auto
from kgtoolkit.models.path_scorer import PathScorer
from kgtoolkit.models.paths import Paths, Ranker
from kgtoolkit.training.candidate_lists import candidate_lists


def every_triple(graph):
    return np.indices((graph.num_entities, graph.num_relations, graph.num_entities)).reshape(3, -1).T


def untrained(kind, graph, mined=None):
    """Random weights throughout, so that every input bears on the score."""
    torch.manual_seed(0)
    model = Paths(3, max_length=4) if kind is Paths else Auto(graph.num_entities, 3, dim=16, max_length=4)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    getattr(model, "paths", model).learn_rules(mined or graph)
    if kind is Auto:
        model.choice.fill_(CHOICES.index("complex+hogrn"))
    return model


@pytest.mark.parametrize("kind", [Paths, Auto])
@pytest.mark.parametrize("seed", range(3))
def test_a_triple_has_one_score_from_either_end_and_in_any_company(kind, seed):
    graph = random_graph(seed)
    scorer, triples = untrained(kind, graph).bind(graph), every_triple(graph)
    scores, turned = scorer.score(triples), invert(triples, 3)
    assert len(np.unique(scores)) > 300
    for asked in (triples, turned):
        np.testing.assert_allclose(
            scorer.score_all(asked[:, :2])[np.arange(len(asked)), asked[:, 2]], scores, atol=1e-4
        )
    np.testing.assert_allclose([scorer.score(triple[None])[0] for triple in turned[::20]], scores[::20], atol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_a_fact_scores_the_same_whether_or_not_the_graph_holds_it(seed):
    graph = random_graph(seed)
    scorer = untrained(Paths, graph).bind(graph)
    assert (graph.triples[:, 0] == graph.triples[:, 2]).any()
    without = [scorer.score_without(fact, fact[None]) for fact in graph.triples]
    np.testing.assert_allclose(scorer.score(graph.triples), without, atol=1e-4)


def test_auto_scores_a_new_entity_by_path_evidence_alone():
    graph = random_graph(0)
    model = untrained(Auto, graph, graph.with_triples(graph.triples[(graph.triples[:, [0, 2]] != 11).all(1)]))
    triples = every_triple(graph)
    new = (triples[:, [0, 2]] == 11).any(1)
    mixed, plain = model.bind(graph).score_all(triples[::12, :2]).ravel(), model.paths.bind(graph).score(triples)
    np.testing.assert_allclose(mixed[new], plain[new], atol=1e-4)
    assert np.abs(mixed - plain)[~new].mean() > 0.01


def test_auto_scores_all_entities_without_facts_alike_whichever_split_names_them():
    graph = random_graph(0, entities=14)
    graph = graph.with_triples(graph.triples[(graph.triples[:, [0, 2]] < 12).all(1)])
    model = untrained(Auto, replace(graph, entities=graph.entities.first(13)))  # 12 is from validation, 13 from test
    scorer, triples = model.bind(graph), every_triple(graph)
    scores = scorer.score_all(triples[::14, :2]).reshape(14, 3, 14)
    np.testing.assert_allclose(scores[:12, :, 12], scores[:12, :, 13], atol=1e-5)
    np.testing.assert_allclose(scores[12, :, :12], scores[13, :, :12], atol=1e-5)
    np.testing.assert_allclose(scores.ravel(), scorer.score(triples), atol=1e-4)


def test_lists_hold_what_the_hints_favour_however_low_the_ranker_puts_it(trained):
    run = trained("paths")
    graph, favourite = run.data.graph, run.data.graph.entities.id("town3")

    class Favouring:
        def of_all(self, queries):
            return 9.0 * (torch.arange(graph.num_entities) == favourite).repeat(1, len(queries), 1)

    scorer = PathScorer(Ranker(graph.num_relations, hints=1), run.model.features(graph), Favouring())
    lists = candidate_lists(scorer, run.data.valid, run.data.known, 8, np.random.default_rng(0))
    assert (lists.hints[:, 1:, 0] == 9).any(1).all()


def test_the_planted_rule_is_mined_and_explains(trained):
    run = trained("paths")
    rule = run.rules("father").iloc[0]
    assert (rule["body"], rule["support"]) == (
        "X -mother-> A -husband-> Y",
        (run.data.graph.to_pandas()["relation"] == "father").sum(),
    )
    why = run.explain("child0-0", "father", "father0")
    assert why.paths[0].edges == [["child0-0", "mother", "mother0"], ["mother0", "husband", "father0"]]
    assert (why.paths[0].rule, why.paths[0].support) == (rule["body"], rule["support"])
    assert why.paths[0].confidence == pytest.approx(rule["support"] / (rule["pairs"] + 5))
    assert why.fall > 2


@pytest.mark.parametrize("model", ["paths", "auto", "mines"])
def test_answers_about_a_graph_of_other_entities(trained, model):
    run = trained(model)
    assert run.evaluate(inductive_family(), side="tail")["mrr"] > 0.7
    others = family_splits(6, 5, "other-")["train"]
    best = run.predict("other-child0-0", "father", graph=others, top=1000)
    assert best["tail"].iloc[0] == "other-father0"
    assert best["tail"].str.startswith("other-").all()
    assert run.explain("other-child0-0", "father", "other-father0", graph=others).paths


@pytest.mark.parametrize("model", ["paths", "auto", "mines"])
def test_three_facts_about_a_new_entity_give_answers_without_retraining(trained, model):
    facts = [("baby", "mother", "mother7"), ("baby", "lives_in", "town1"), ("baby", "lives_in", "hamlet")]
    run = trained(model)
    assert run.predict("baby", "father", add=facts)["tail"].iloc[0] == "father7"
    assert run.score(facts, add=facts)["status"].tolist() == ["given"] * 3
    with pytest.raises(kg.KGError, match="Unknown entity 'baby'"):
        run.predict("baby", "father")
    with pytest.raises(kg.KGError, match=r"Unknown relation 'mothr'.*'mother'.*trained on"):
        run.predict("baby", "father", add=[("baby", "mothr", "mother7")])


def test_models_that_cannot_take_new_facts_say_which_can(trained):
    with pytest.raises(kg.KGError, match=r"'baby'.*auto, paths, mines, grail"):
        trained("hogrn").predict("baby", "father", add=[("baby", "mother", "mother7")])
    with pytest.raises(kg.KGError, match=r"does not read the graph.*hogrn"):
        trained("complex").predict("child0-0", "father", add=[("child0-0", "mother", "mother7")])


def test_the_training_graph_given_again_changes_no_score(trained):
    run = trained("paths")
    again = run.predict("child0-0", "father", graph=run.data.graph.to_pandas())
    np.testing.assert_allclose(again["score"], run.predict("child0-0", "father")["score"], atol=1e-5)


def test_auto_says_what_it_chose_and_keeps_a_model_only_if_it_helps(world, trained):
    assert set(world.history["stage"]) == {"paths", "complex", "hogrn"}
    choice = CHOICES[int(world.model.choice)]
    assert world.model.choice >= 0
    assert f"Chose path evidence with {choice.replace('+', ' and ')}" in world.outcome.record.summary
    plain = replace(world, model=deepcopy(world.model))
    plain.model.choice.fill_(-1)
    assert world.evaluate()["mrr"] > plain.evaluate()["mrr"]
    assert "too few validation facts" in trained("auto").outcome.record.summary
