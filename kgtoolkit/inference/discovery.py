"""The most likely missing facts of a whole graph."""

import numpy as np
import pandas as pd

from kgtoolkit.graph import Ids
from kgtoolkit.graph.triples import no_triples
from kgtoolkit.inference.answers import scores_in_order
from kgtoolkit.inference.reasoner import Reasoner
from kgtoolkit.notices import notify, progress
from kgtoolkit.sampling.shortlist import promising_triples

# For ordinary scorers, then for costly ones.
_EXHAUSTIVE_UP_TO = (2 * 10**9, 10**6)
_SHORTLIST = (500_000, 50_000)
_SHORTLISTED_FOR_EACH = 20


class _Best:
    """The `top` triples so far. Level scores go by ids, so the order of offers changes nothing."""

    def __init__(self, top: int) -> None:
        self.top, self.bar = top, np.finfo(np.float32).min
        self._triples, self._scores = [no_triples()], [np.empty(0, np.float32)]
        self._held = 0

    def contenders(self, scores: np.ndarray) -> Ids:
        """The flat positions of the scores that stand a chance."""
        positions = np.flatnonzero(scores >= self.bar)
        if len(positions) <= self.top:
            return positions
        values = scores.ravel()[positions]
        return positions[values >= np.partition(values, -self.top)[-self.top]]

    def offer(self, triples: Ids, scores: np.ndarray) -> None:
        self._triples.append(triples)
        self._scores.append(scores)
        self._held += len(scores)
        if self._held >= 2 * self.top:
            self.bar = self.ranked()[1][-1]

    def ranked(self) -> tuple[Ids, np.ndarray]:
        triples, scores = np.concatenate(self._triples), np.concatenate(self._scores)
        order = np.lexsort((*triples.T[::-1], -scores))[: self.top]
        self._triples, self._scores, self._held = [triples[order]], [scores[order]], len(order)
        return self._triples[0], self._scores[0]


def discover(reasoner: Reasoner, top: int, heads: Ids, relations: Ids, tails: Ids, exhaustive: bool) -> pd.DataFrame:
    best, costly = _Best(top), reasoner.scorer.costly
    possible = len(heads) * len(relations) * reasoner.graph.num_entities
    if exhaustive or possible <= _EXHAUSTIVE_UP_TO[costly]:
        _score_everything(reasoner, heads, relations, tails, best)
    else:
        triples = rule_shortlist(
            reasoner, heads, relations, tails, max(_SHORTLIST[costly], _SHORTLISTED_FOR_EACH * top)
        )
        notify(
            f"Scoring the {len(triples):,} triples that rules favour, of {possible:,}. --exhaustive scores them all."
        )
        best.offer(triples, scores_in_order(reasoner.scorer, triples))
    return reasoner.rows(*best.ranked())


def _score_everything(reasoner: Reasoner, heads: Ids, relations: Ids, tails: Ids, best: _Best) -> None:
    graph, done = reasoner.graph, 0
    with progress("Discovering", len(heads) * len(relations)) as update:
        for relation in relations:
            queries = np.column_stack([heads, np.full_like(heads, relation)])
            for batch, scores in reasoner.scorer.score_in_batches(queries):
                scores[graph.answers.answers(queries[batch])] = -np.inf
                scores = scores if len(tails) == graph.num_entities else scores[:, tails]
                rows, columns = np.divmod(best.contenders(scores), len(tails))
                best.offer(np.column_stack([queries[batch[rows]], tails[columns]]), scores[rows, columns])
                update(done := done + len(batch))


def rule_shortlist(reasoner: Reasoner, heads: Ids, relations: Ids, tails: Ids, size: int) -> Ids:
    best = _Best(size)
    with progress("Shortlisting", 1) as update:
        for done, triples, promise in promising_triples(
            reasoner.path_features, heads, relations, tails, best.contenders
        ):
            best.offer(triples, promise)
            update(done)
    return best.ranked()[0]
