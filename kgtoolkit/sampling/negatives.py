"""Wrong answers, drawn uniformly."""

import numpy as np

from kgtoolkit.graph import AnswerIndex, Ids

_REDRAWS = 20


def corrupt_tails(triples: Ids, known: AnswerIndex, pool: Ids, rng: np.random.Generator) -> Ids:
    """The triples with another tail from `pool`, for training. Only a query that nearly all of it answers keeps one."""
    corrupted, pending = triples.copy(), np.arange(len(triples))
    for _ in range(_REDRAWS):
        corrupted[pending, 2] = rng.choice(pool, len(pending))
        pending = pending[known.contains(corrupted[pending])]
        if not len(pending):
            break
    return corrupted


def draw_wrong_answers(queries: Ids, known: AnswerIndex, pool: Ids, count: int, rng: np.random.Generator) -> Ids:
    """For each query, `count` distinct entities of `pool` that are no known answer; -1 where there are too few."""
    drawn = np.full((len(queries), count), -1)
    for row, (query, answers) in enumerate(zip(queries, known.counts(queries), strict=True)):
        candidates = rng.choice(pool, min(len(pool), count + answers), replace=False)
        wrong = candidates[~np.isin(candidates, known.answers(query[None])[1])][:count]
        drawn[row, : len(wrong)] = wrong
    return drawn
