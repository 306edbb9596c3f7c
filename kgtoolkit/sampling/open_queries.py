"""Which queries look as if the graph lacks an answer to them.

Were facts lost at random, a query with k answers would lack (k + 1) N(k + 1) / N(k) more, up to a factor that is the
same for all, where N counts the queries like it with so many answers (Robbins' estimate). That is its `rate`.
"""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.sampling.path_features import relation_counts

# A query is closed if its rate is below this, and below that of all but this share of the relation's own facts.
_LOW_RATE, _RARE_SHARE = 0.25, 0.01
_PRIOR_MORE, _PRIOR_FEWER = 0.25, 0.5
_CACHED_RELATIONS = 512


class _Rates(NamedTuple):
    """Logarithms, for one directed relation: by the number of answers, and with none, by each other relation held."""

    by_count: np.ndarray
    by_relation: np.ndarray

    def of(self, held: sparse.csr_array, answers: Ids, others: Ids) -> np.ndarray:
        return np.where(answers > 0, self.by_count[answers], held @ self.by_relation / np.maximum(others, 1))


def _lowest_open(of_facts: np.ndarray) -> float:
    rare = np.quantile(of_facts, _RARE_SHARE, method="lower") if len(of_facts) else np.inf
    return min(np.log(_LOW_RATE), rare)


def _fit(held: sparse.csr_array, by_relation: sparse.csc_array, relation: int) -> tuple[_Rates, float, float]:
    """The rates, and the lowest that is open without an answer and with some.

    For those, each fact's query is judged as though the graph lacked the fact.
    """
    span = slice(*by_relation.indptr[relation : relation + 2])
    holders, answers = held[by_relation.indices[span]], by_relation.data[span]
    at_least = np.bincount(answers, minlength=answers.max(initial=0) + 2)[::-1].cumsum()[::-1]
    with_one, with_none = holders.T @ (answers == 1), np.diff(by_relation.indptr) - holders.sum(0)

    def ratio(more: Ids, fewer: Ids, own: int) -> np.ndarray:
        return (np.maximum(more - own, 0) + _PRIOR_MORE) / (fewer + _PRIOR_FEWER)

    def rates(own: int) -> _Rates:
        first = ratio(with_one, with_none + own, own)
        first[relation] = 1
        return _Rates(np.log(np.arange(1, len(at_least)) * ratio(at_least[1:], at_least[:-1], own)), np.log(first))

    of_facts = rates(1).of(holders, answers - 1, np.diff(holders.indptr) - 1)
    return rates(0), _lowest_open(of_facts[answers == 1]), _lowest_open(of_facts.repeat(answers))


class OpenQueries:
    """A query is closed if its entity is of a sort that never has the relation, or has all that its sort has."""

    def __init__(self, graph: KnowledgeGraph) -> None:
        self._counts = relation_counts(graph.triples, graph.num_entities, graph.num_relations)
        self._held = self._counts.sign()
        self._fitted = lru_cache(_CACHED_RELATIONS)(partial(_fit, self._held, self._counts.tocsc()))

    def closed_for(self, relation: int, entities: Ids) -> NDArray[np.bool_]:
        (rates, for_first, for_further), held = self._fitted(int(relation)), self._held[entities]
        answers = self._counts[entities, np.full_like(entities, relation)]
        return rates.of(held, answers, np.diff(held.indptr)) < np.where(answers > 0, for_further, for_first)

    def closed(self, queries: Ids) -> NDArray[np.bool_]:
        """For rows of (entity, directed relation)."""
        closed, order = np.zeros(len(queries), bool), np.argsort(queries[:, 1], kind="stable")
        relations, starts = np.unique(queries[order, 1], return_index=True)
        for relation, rows in zip(relations, np.split(order, starts[1:]), strict=False):
            closed[rows] = self.closed_for(relation, queries[rows, 0])
        return closed
