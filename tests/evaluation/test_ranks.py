import numpy as np
import pytest
from scipy.stats import rankdata
from table_scorer import TableScorer, numbered_graph

from kgtoolkit.errors import KGError
from kgtoolkit.evaluation.ranks import full_ranks, sampled_ranks, sampled_scores


def ranks_of(scores, facts, asked, pool=None):
    """Ranks in a graph of one relation, where every query gets the same `scores`."""
    graph = numbered_graph(facts, len(scores))
    scorer = TableScorer(graph, np.array(scores))
    return full_ranks(scorer, np.array(asked), graph.answers, np.array(pool or range(len(scores)))).tolist()


SCORES = [9, 5, 5, 5, 7, 1]


@pytest.mark.parametrize(("tail", "rank"), [(0, 1), (4, 2), (2, 4), (5, 6)])
def test_ties_get_their_mean_rank(tail, rank):
    assert ranks_of(SCORES, [(0, 0, tail)], [(0, 0, tail)]) == [rank]


def test_other_answers_to_the_same_query_do_not_compete():
    facts = [(0, 0, 0), (0, 0, 1), (0, 0, 2), (3, 0, 4), (3, 0, 5)]
    # Tail 2 is below entity 4 and level with 3. Tail 5 is below 0, 1, 2 and 3.
    assert ranks_of(SCORES, facts, [(3, 0, 5), (0, 0, 2), (0, 0, 0), (0, 0, 2)]) == [5, 2.5, 1, 2.5]


def test_only_the_pool_competes():
    assert ranks_of(SCORES, [(0, 0, 2)], [(0, 0, 2)], pool=[2, 3, 5]) == [1.5]


@pytest.mark.parametrize("scores", [[1, np.nan, 3], [1, 2, np.nan]], ids=["answer", "rival"])
def test_nan_is_an_error(scores):
    with pytest.raises(KGError, match="NaN"):
        ranks_of(scores, [(0, 0, 1)], [(0, 0, 1)])
    with pytest.raises(KGError, match="NaN"):
        sampled_ranks(np.float32(scores[1:2]), np.float32([scores[::2]]))


def test_ranks_match_scipy_across_batches(monkeypatch):
    rng = np.random.default_rng(0)
    graph = numbered_graph(rng.integers([20, 2, 20], size=(150, 3)), 20, 2)
    table, facts = rng.integers(5, size=(20, 4, 20)), set(map(tuple, graph.triples.tolist()))
    monkeypatch.setattr(TableScorer, "queries_at_once", 3)
    asked, expected = rng.permutation(graph.triples), []
    for head, relation, tail in asked:
        rivals = [other for other in range(20) if (head, relation, other) not in facts]
        expected.append(rankdata(-table[head, relation, [tail, *rivals]])[0])
    assert full_ranks(TableScorer(graph, table), asked, graph.answers, np.arange(20)).tolist() == expected


@pytest.mark.parametrize(("entities", "wrong"), [(100, 49), (50, 10)])
def test_sampled_candidates_are_distinct_and_never_true(entities, wrong):
    graph = numbered_graph([(0, 0, tail) for tail in range(40)], entities)
    scorer = TableScorer(graph, np.arange(entities))  # a score names its entity
    true, drawn = sampled_scores(scorer, graph.triples, graph.answers, np.arange(entities), seed=0)
    assert true.tolist() == list(range(40))
    for row in drawn:
        candidates = row[np.isfinite(row)]
        assert len(candidates) == len(set(candidates)) == wrong
        assert candidates.min() >= 40
    assert sampled_ranks(true, drawn).tolist() == [1 + wrong] * 40
