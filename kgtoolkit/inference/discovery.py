"""The most likely missing facts of a whole graph."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from kgtoolkit.graph import Ids
from kgtoolkit.graph.triples import no_triples
from kgtoolkit.inference.reasoner import Reasoner
from kgtoolkit.notices import progress


class _Best:
    """The `top` triples so far. Level scores go by ids, so the order of offers changes nothing."""

    def __init__(self, top: int) -> None:
        self.top, self.triples, self.scores = top, no_triples(), np.empty(0, np.float32)

    def bar(self, scores: np.ndarray) -> float:
        """What one of `scores` must reach to stand a chance."""
        if len(self.scores) == self.top:
            return self.scores[-1]
        lowest = np.partition(scores, -self.top, axis=None)[-self.top] if scores.size > self.top else -np.inf
        return max(lowest, np.finfo(np.float32).min)

    def offer(self, triples: Ids, scores: np.ndarray) -> None:
        triples, scores = np.concatenate([self.triples, triples]), np.concatenate([self.scores, scores])
        order = np.lexsort((*triples.T[::-1], -scores))[: self.top]
        self.triples, self.scores = triples[order], scores[order]


def discover(reasoner: Reasoner, top: int, heads: Ids, relations: Ids, tails: Ids, exhaustive: bool) -> pd.DataFrame:
    best, graph = _Best(top), reasoner.graph
    with progress("Discovering", len(heads) * len(relations)) as update:
        for done, queries, scores in _all_scores(reasoner, heads, relations):
            scores[graph.answers.answers(queries)] = -np.inf
            scores = scores if len(tails) == graph.num_entities else scores[:, tails]
            rows, columns = np.divmod(np.flatnonzero(scores >= best.bar(scores)), len(tails))
            best.offer(np.column_stack([queries[rows], tails[columns]]), scores[rows, columns])
            update(done)
    return reasoner.rows(best.triples, best.scores)


def _all_scores(reasoner: Reasoner, heads: Ids, relations: Ids) -> Iterator[tuple[int, Ids, np.ndarray]]:
    done = 0
    for relation in relations:
        queries = np.column_stack([heads, np.full_like(heads, relation)])
        for batch, scores in reasoner.scorer.score_in_batches(queries):
            yield (done := done + len(batch)), queries[batch], scores
