import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from planted import random_graph

import kgtoolkit as kg
from kgtoolkit.graph import Dataset, with_inverses
from kgtoolkit.models.path_scorer import PathScorer
from kgtoolkit.models.paths import Paths
from kgtoolkit.sampling import path_features, rules
from kgtoolkit.sampling.path_features import PathFeatures
from kgtoolkit.sampling.walks import affordable_bounds
from kgtoolkit.training import auto_fitting, candidate_lists, deadline, pacing
from kgtoolkit.training.candidate_lists import list_scores
from kgtoolkit.training.deadline import Deadline

GENERATED = runpy.run_path(Path(__file__).parents[2] / "benchmarks" / "generated.py")
QUICK = {"epochs": 3, "max_length": 2, "examples": 400}


@pytest.fixture(scope="module")
def planted():
    facts = GENERATED["planted_graph"](1000, 5000, relations=10)
    return Dataset.from_frames(GENERATED["planted_splits"](facts, 100))


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(candidate_lists, "_MOST_ENTITIES_SCORED", 0)
    monkeypatch.setattr(candidate_lists, "_MOST_FACTS_OF_ASKER", 50)


def types(rows):
    return set(zip(rows["head"].str[:2], rows["relation"], rows["tail"].str[:2], strict=True))


def test_sampled_lists_learn_the_planted_rules_and_discover_what_follows_from_them(planted, as_if_large):
    run = kg.train(planted, "paths", **QUICK)
    assert run.rules("both_0")["body"][0] == "X -first_0-> A -second_0-> Y"
    assert run.rules("both_0")["confidence"][0] == pytest.approx(0.73, abs=0.06)
    assert run.evaluate(side="tail")["mrr"] > 0.9
    found = run.discover(100)
    # Two thirds of what the rules propose are held out. The rest are their exceptions, which look the same.
    assert (found["status"] != "new").mean() > 0.5
    assert types(found) <= types(planted.graph.to_pandas())


def test_sampled_lists_stand_for_all_wrong_answers(as_if_large):
    whole = random_graph(0, entities=1500, relations=3, facts=9000)
    facts, model = whole.triples[::3000], Paths(3, max_length=3)
    graph = whole.without(facts)
    model.learn_rules(graph)
    scorer, triples = model.bind(graph), with_inverses(facts, 3)
    triples = triples[np.argsort(triples[:, 1], kind="stable")]
    scores = scorer.score_all(triples[:, :2])
    scores[whole.answers.answers(triples[:, :2])] = -np.inf
    sums, counts = [], []
    for seed in range(40):
        lists = candidate_lists.candidate_lists(scorer, facts, whole.answers, 40, np.random.default_rng(seed))
        listed = list_scores(model.ranker, lists).detach()
        np.testing.assert_allclose(listed[:, 0], scorer.score(triples), atol=0.01)
        sums.append((listed + lists.log_weight)[:, 1:].exp().sum(1))
        counts.append(lists.log_weight[:, 1:].exp().sum(1))
    np.testing.assert_allclose(torch.stack(sums).mean(0), np.exp(scores).sum(1), rtol=0.06)
    np.testing.assert_allclose(torch.stack(counts).mean(0), np.isfinite(scores).sum(1), rtol=0.1)


def test_sampled_lists_carry_hints_and_do_not_depend_on_the_thread_count(world, as_if_large):
    scorer, data, threads, drawn = world.model.bind(world.data.graph).hinted, world.data, torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            drawn.append(candidate_lists.candidate_lists(scorer, data.valid, data.known, 20, np.random.default_rng(0)))
    finally:
        torch.set_num_threads(threads)
    torch.testing.assert_close(*drawn)
    assert drawn[0].hints.shape[-1] > 0
    triples = with_inverses(data.valid, data.graph.num_relations)
    triples = triples[data.graph.degrees[triples[:, 0]] <= 50]
    expected = scorer.score(triples[np.argsort(triples[:, 1], kind="stable")])
    np.testing.assert_allclose(list_scores(scorer.ranker, drawn[0])[:, 0].detach(), expected, atol=0.05)


def test_evidence_in_parts_is_the_same_evidence(monkeypatch):
    graph = random_graph(0, entities=30, facts=90)
    features, queries = PathFeatures.mined_from(graph, affordable_bounds(graph, 3)), graph.answers.queries()
    monkeypatch.setattr(path_features, "_ROWS_AT_ONCE", 50)
    parts = [(part[rows], entities, found) for part, rows, entities, found in features.evidence_in_parts(queries)]
    assert max(len(rows) for rows, _, _ in parts) < 50 + 30
    for joined, whole in zip(zip(*parts, strict=True), features.evidence(queries), strict=True):
        np.testing.assert_array_equal(np.concatenate(joined), whole)


@pytest.mark.parametrize("length", [1, 3, 5])
def test_a_score_without_facts_needs_only_the_graph_around_the_triple(length):
    graph, model = random_graph(0, entities=300, relations=2, facts=450), Paths(2, max_length=length)
    model.learn_rules(graph)
    scorer = model.bind(graph)
    for middle in np.argsort(-graph.degrees)[:10]:
        facts = graph.triples[(graph.triples[:, [0, 2]] == middle).any(1)]
        ends = facts[:, [0, 2]].sum(1) - middle
        triple = np.array([ends[0], 1, ends[-1]])
        assert len(scorer.features.around(triple).graph) < len(graph) / 2
        expected = PathScorer(model.ranker, scorer.features.without(facts[1:2])).score(triple[None])[0]
        assert scorer.score_without(triple, facts[1:2]) == pytest.approx(expected, abs=1e-5)


def test_paced_parts_cover_everything_or_stop_by_the_deadline(monkeypatch):
    now = [0.0]
    for module in (pacing, deadline):
        monkeypatch.setattr(module, "monotonic", lambda: now[0])

    def done_by(limit):
        now[0], done = 0, []
        for part in pacing.paced(1000, 5, Deadline(limit)):
            done += range(1000)[part]
            now[0] = len(done)
        return done

    assert done_by(np.inf) == list(range(1000))
    assert 280 < len(done_by(300)) <= 300
    assert done_by(-1) == list(range(5))


def test_mining_is_cut_only_if_it_would_overrun(monkeypatch):
    graph = random_graph(0, entities=300, facts=6000)
    whole, now = affordable_bounds(graph, 3), [0.0]
    monkeypatch.setattr(rules, "monotonic", lambda: now[0])

    def timed_by_bound(walked, _, sources):
        now[0] += 1e-6 * len(sources) * walked.bounds[-1]

    monkeypatch.setattr(rules, "supported_rules", timed_by_bound)
    np.testing.assert_array_equal(rules.timely_bounds(graph, 3, 800, 1e4), whole)
    assert rules.timely_bounds(graph, 3, 800, 0.5)[-1] < whole[-1]


@pytest.mark.parametrize("model", ["paths", "auto"])
def test_with_no_time_at_all_every_phase_stops_after_its_first_piece(planted, model, monkeypatch):
    asked, table = [], PathScorer.table
    monkeypatch.setattr(path_features, "_ROWS_AT_ONCE", 20_000)
    monkeypatch.setattr(PathScorer, "table", lambda self, *given: asked.append(len(given[0])) or table(self, *given))
    monkeypatch.setattr(deadline, "monotonic", itertools.count(step=10**6).__next__)
    run = kg.train(planted, model, time_limit="1s", max_length=2)
    assert run.outcome.record.stop == "time limit"
    assert sum(asked) < 600  # of over 10,000 with no limit
    assert run.evaluate(side="tail")["mrr"] > 0.5


def test_auto_starts_no_learned_model_that_could_not_get_through_a_large_graph(planted, monkeypatch):
    monkeypatch.setattr(auto_fitting, "_ALWAYS_TRIED_UP_TO", 0)
    monkeypatch.setattr(auto_fitting, "_FACTS_A_SECOND", {"complex": 1, "hogrn": 1})
    run = kg.train(planted, "auto", time_limit="1h", dim=16, **QUICK)
    assert set(run.history["stage"]) == {"paths"}
    assert "No time was left for a learned model" in run.outcome.record.summary
