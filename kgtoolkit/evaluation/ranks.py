"""Filtered ranks of true tails, with ties at their mean rank. Heads are ranked as tails of the inverse."""

from collections.abc import Callable

import numpy as np
import torch

from kgtoolkit import team
from kgtoolkit.errors import KGError
from kgtoolkit.graph import AnswerIndex, Ids
from kgtoolkit.graph.triples import expand_ranges, group_offsets
from kgtoolkit.kernels.rank_counts import mean_ranks
from kgtoolkit.models import Scorer
from kgtoolkit.sampling.negatives import draw_wrong_answers

SAMPLED_CANDIDATES = 50


class NotANumberError(KGError):
    pass


def _checked(ranks: np.ndarray) -> np.ndarray:
    if np.isnan(ranks).any():
        raise NotANumberError("The model gives NaN scores, so nothing can be ranked. Train it with a lower lr.")
    return ranks


def distinct_queries(triples: Ids) -> tuple[Ids, Ids]:
    """The distinct (entity, relation) pairs, and which one each triple asks."""
    keys = triples[:, 0] * (triples[:, 1].max(initial=0) + 1) + triples[:, 1]
    _, first, asked = np.unique(keys, return_index=True, return_inverse=True)
    return triples[first, :2], asked


def best_in_rows(scores: np.ndarray, top: int) -> tuple[Ids, Ids]:
    """The `top` highest of each row, as (row, column): best first, level ones by column, and none that is -inf."""
    highest = torch.from_numpy(scores).topk(min(top, scores.shape[1]), sorted=False).values.numpy()
    lowest = _checked(highest).min(1, keepdims=True).clip(np.finfo(scores.dtype).min)
    rows, columns = np.divmod(np.flatnonzero(scores >= lowest), scores.shape[1])
    columns = columns[np.lexsort((-scores[rows, columns], rows))]
    within_top = np.arange(len(rows)) - group_offsets(rows, len(scores))[rows] < top
    return rows[within_top], columns[within_top]


def full_ranks(
    scorer: Scorer, triples: Ids, known: AnswerIndex, pool: Ids, on_progress: Callable[[int], None] = lambda done: None
) -> np.ndarray:
    """Each tail's rank among all of `pool` that is no known answer."""
    queries, asked = distinct_queries(triples)
    by_query, offsets = np.argsort(asked, kind="stable"), group_offsets(asked, len(queries))
    outside = np.setdiff1d(np.arange(scorer.graph.num_entities), pool, assume_unique=True)
    ranks, done, mine = np.zeros(len(triples)), 0, np.arange(len(queries))[team.share(len(queries))]
    for within, scores in scorer.score_in_batches(queries[mine]):
        batch = mine[within]
        rows, positions = expand_ranges(offsets[batch], offsets[batch + 1])
        members = by_query[positions]
        targets = scores[rows, triples[members, 2]]
        scores[known.answers(queries[batch])] = -np.inf
        scores[:, outside] = -np.inf
        ranks[members] = mean_ranks(scores, rows, targets)
        on_progress(done := done + len(members) * team.size())
    return _checked(np.sum(team.gathered(ranks), axis=0))


def sampled_scores(
    scorer: Scorer,
    triples: Ids,
    known: AnswerIndex,
    pool: Ids,
    seed: int,
    on_progress: Callable[[int], None] = lambda done: None,
) -> tuple[np.ndarray, np.ndarray]:
    """The score of each triple, and of 49 wrong tails for it. -inf fills a row that has fewer."""
    wrong = draw_wrong_answers(triples[:, :2], known, pool, SAMPLED_CANDIDATES - 1, np.random.default_rng(seed))
    tails = np.column_stack([triples[:, 2], wrong])
    scores = np.full(tails.shape, -np.inf, np.float32)
    mine = team.share(len(triples))
    for start in range(mine.start, mine.stop, 256):
        rows, columns = np.nonzero(tails[start : min(start + 256, mine.stop)] >= 0)
        rows += start
        scores[rows, columns] = scorer.score(np.column_stack([triples[rows, :2], tails[rows, columns]]))
        on_progress((rows[-1] + 1) * team.size())
    scores = np.concatenate(team.gathered(scores[mine]))
    return scores[:, 0].copy(), scores[:, 1:].copy()


def sampled_ranks(true_scores: np.ndarray, wrong_scores: np.ndarray) -> np.ndarray:
    return _checked(mean_ranks(wrong_scores, np.arange(len(true_scores)), true_scores))
