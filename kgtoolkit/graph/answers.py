"""Which entities are known to answer a query."""

import numpy as np
from numpy.typing import NDArray

from kgtoolkit.graph.triples import Ids, distinct_keys, expand_ranges, triple_keys, with_inverses


class AnswerIndex:
    """Facts and their inverses as sorted integer keys. A query is a row of (entity, directed relation)."""

    def __init__(self, triples: Ids, num_entities: int, num_relations: int) -> None:
        self._sizes = num_entities, 2 * num_relations
        self._keys = distinct_keys(with_inverses(triples, num_relations), *self._sizes)

    def _ranges(self, queries: Ids) -> tuple[Ids, Ids]:
        num_entities, num_directed = self._sizes
        lowest = (queries[:, 0] * num_directed + queries[:, 1]) * num_entities
        return np.searchsorted(self._keys, lowest), np.searchsorted(self._keys, lowest + num_entities)

    def answers(self, queries: Ids) -> tuple[Ids, Ids]:
        """Every known answer, as (row of its query, entity), sorted."""
        rows, positions = expand_ranges(*self._ranges(queries))
        return rows, self._keys[positions] % self._sizes[0]

    def counts(self, queries: Ids) -> Ids:
        starts, stops = self._ranges(queries)
        return stops - starts

    def queries(self) -> Ids:
        """The distinct queries that have an answer."""
        return np.column_stack(np.divmod(np.unique(self._keys // self._sizes[0]), self._sizes[1]))

    def contains(self, triples: Ids) -> NDArray[np.bool_]:
        keys = triple_keys(triples, *self._sizes)
        return np.searchsorted(self._keys, keys, side="right") > np.searchsorted(self._keys, keys)
