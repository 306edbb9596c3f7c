import numpy as np
import pytest
from table_scorer import TableScorer, numbered_graph

from kgtoolkit.errors import KGError
from kgtoolkit.evaluation import evaluate


def evaluated(graph, table, *arguments, **options):
    return evaluate(TableScorer(graph, table), graph.triples, graph.answers, *arguments, **options)


@pytest.fixture
def pairs():
    """100 facts, no two of which share an entity."""
    return numbered_graph([(2 * number, 0, 2 * number + 1) for number in range(100)], 200)


# Entity e scores -e, so it ranks e + 1 where nothing is filtered. Tails rank 2 and 12; heads rank 1 and 4.
@pytest.mark.parametrize(
    ("side", "expected"),
    [
        ("tail", {"mrr": 7 / 24, "hits@1": 0, "hits@3": 1 / 2, "hits@10": 1 / 2, "mean_rank": 7, "queries": 2}),
        ("head", {"mrr": 5 / 8, "hits@1": 1 / 2, "hits@3": 1 / 2, "hits@10": 1, "mean_rank": 2.5, "queries": 2}),
        ("both", {"mrr": 11 / 24, "hits@1": 1 / 4, "hits@3": 1 / 2, "hits@10": 3 / 4, "mean_rank": 4.75, "queries": 4}),
    ],
)
def test_metrics_worked_out_by_hand(side, expected):
    metrics = evaluated(numbered_graph([(0, 0, 1), (3, 0, 11)], 12), -np.arange(12), "full", side)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert (metrics["protocol"], metrics["side"]) == ("full", side)


def test_heads_are_asked_through_the_inverse_relation(pairs):
    table = np.zeros((200, 2, 200))
    table[pairs.triples[:, 2], 1, pairs.triples[:, 0]] = 1
    assert [evaluated(pairs, table, side=side)["mean_rank"] for side in ("head", "tail")] == [1, 100.5]


@pytest.mark.parametrize(("protocol", "candidates"), [("full", 200), ("sampled", 50)])
def test_a_constant_scorer_lands_at_chance(pairs, protocol, candidates):
    metrics = evaluated(pairs, 3.0, protocol)
    assert (metrics["mean_rank"], metrics["hits@10"]) == ((candidates + 1) / 2, 0)


def test_auc_pr_is_a_half_at_chance_and_one_for_a_scorer_that_knows(pairs):
    partners = np.eye(200)[np.arange(200) ^ 1][:, None]
    assert [evaluated(pairs, table, "sampled")["auc_pr"] for table in (3.0, partners)] == [0.5, 1]


def test_the_seed_decides_the_sample(pairs):
    table = np.random.default_rng(0).random((200, 2, 200))
    first, again, other = (evaluated(pairs, table, "sampled", seed=seed)["mrr"] for seed in (1, 1, 2))
    assert first == again != other


def test_candidates_limit_both_rivals_and_queries(pairs):
    metrics = evaluated(pairs, 0.0, candidates=np.array([1, 3, 5]))
    assert (metrics["queries"], metrics["mean_rank"], metrics["candidates"]) == (3, 2, 3)
    with pytest.raises(KGError, match="nothing to evaluate"):
        evaluated(pairs, 0.0, side="head", candidates=np.array([1, 3, 5]))


@pytest.mark.parametrize("protocol", ["full", "sampled"])
def test_nan_is_an_error(pairs, protocol):
    with pytest.raises(KGError, match="NaN"):
        evaluated(pairs, np.nan, protocol)


@pytest.mark.parametrize(("option", "nearest"), [({"protocol": "sample"}, "sampled"), ({"side": "tails"}, "tail")])
def test_an_unknown_option_suggests_the_nearest(pairs, option, nearest):
    with pytest.raises(KGError, match=rf"\b{nearest}\b"):
        evaluated(pairs, 0.0, **option)
