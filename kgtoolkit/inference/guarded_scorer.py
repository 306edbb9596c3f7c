"""Scores that can be compared across queries.

A model learns to rank the answers of queries that have one. To any other query, such as which country China is a city
in, its scores are extrapolation, and can be far above those of any fact.
"""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial

import numpy as np

from kgtoolkit.graph import Ids, inverse_relation, invert
from kgtoolkit.models.base import Evidence, Scorer
from kgtoolkit.sampling.open_queries import OpenQueries

_RANDOM_TRIPLES = 128


class GuardedScorer(Scorer):
    """Lowers a triple that the graph lacks to the level of a random one, if only closed queries lead to it.

    A model of vectors scores the query as it is asked. The others give a triple one score from both ends, so that
    either end's query may have taught it. Lowered scores keep their order.
    """

    def __init__(self, scorer: Scorer) -> None:
        self.unguarded, self.graph, self.features = scorer, scorer.graph, scorer.features
        vars(self).update({key: getattr(scorer, key) for key in ("costly", "weight_meaning", "alike_from_both_ends")})

    @property
    def queries_at_once(self) -> int:
        return self.unguarded.queries_at_once

    @cached_property
    def _queries(self) -> OpenQueries:
        return OpenQueries(self.graph)

    @cached_property
    def _closed_entities(self) -> Callable[[int], np.ndarray]:
        return lru_cache(2)(partial(self._queries.closed_for, entities=np.arange(self.graph.num_entities)))

    @cached_property
    def _level(self) -> tuple[np.float32, np.float32]:
        """The median score of a fact with a random tail, and how far above it a lowered score may lie."""
        rng, facts = np.random.default_rng(0), self.graph.triples
        triples = facts[rng.integers(len(facts), size=_RANDOM_TRIPLES)]
        triples[:, 2] = rng.choice(np.flatnonzero(self.graph.degrees), len(triples))
        scores = self.unguarded.score(triples)
        return np.median(scores), scores.std().clip(1e-3, 1)

    def _lowered(self, scores: np.ndarray) -> np.ndarray:
        level, room = self._level
        excess = np.maximum(scores - level, 0)
        return np.minimum(scores, level) + room * excess / (room + excess)

    def _rows_to_lower(self, triples: Ids) -> Ids:
        closed = np.flatnonzero(~self.graph.answers.contains(triples))
        ways = [triples, invert(triples, self.graph.num_relations)] if self.alike_from_both_ends else [triples]
        for way in ways:
            closed = closed[self._queries.closed(way[closed, :2])]
        return closed

    def score(self, triples: Ids) -> np.ndarray:
        scores = self.unguarded.score(triples)
        if len(closed := self._rows_to_lower(triples)):
            scores[closed] = self._lowered(scores[closed])
        return scores

    def score_all(self, queries: Ids) -> np.ndarray:
        scores, closed = self.unguarded.score_all(queries), np.flatnonzero(self._queries.closed(queries))
        facts = self.graph.answers.answers(queries)
        of_facts = scores[facts]
        for relation in np.unique(queries[closed, 1]):
            rows, inverse = closed[queries[closed, 1] == relation], inverse_relation(relation, self.graph.num_relations)
            part, where = scores[rows], self._closed_entities(inverse) if self.alike_from_both_ends else True
            scores[rows] = np.where(where, self._lowered(part), part)
        scores[facts] = of_facts
        return scores

    def score_without(self, triple: Ids, facts: Ids) -> float:
        """Lowered by as much as the triple's score is, so that the fall is the model's own."""
        without = self.unguarded.score_without(triple, facts)
        if not len(self._rows_to_lower(triple[None])):
            return without
        score = self.unguarded.score(triple[None])
        return without + float(self._lowered(score)[0] - score[0])

    def evidence(self, triple: Ids, top: int) -> list[Evidence]:
        return self.unguarded.evidence(triple, top)

    def vectors(self) -> tuple[np.ndarray, np.ndarray] | None:
        return self.unguarded.vectors()
