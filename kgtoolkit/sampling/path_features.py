"""What the path ranker reads: rule evidence for pairs, and relation profiles for entities."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from kgtoolkit.graph import AnswerIndex, Ids, KnowledgeGraph
from kgtoolkit.graph.triples import group_offsets
from kgtoolkit.kernels import entity_profile as profile_kernel
from kgtoolkit.kernels.path_walk import WalkGraph
from kgtoolkit.kernels.rule_evidence import rule_evidence
from kgtoolkit.sampling.paths import hop_distances
from kgtoolkit.sampling.rules import Rules, mine
from kgtoolkit.sampling.walks import walk_graph

PROFILE_COLUMNS = profile_kernel.PROFILE_COLUMNS + 4

_PRIOR_ENTITIES = 3
_ROWS_AT_ONCE, _EVERY_ROW = 2**19, 2**62
_MOST_PROFILES = 2 * 10**7


def relation_counts(triples: Ids, num_entities: int, num_relations: int) -> sparse.csr_array:
    """(entities, directed relations): how many facts of each an entity has."""
    where = triples[:, [0, 2]].T.ravel(), np.concatenate([triples[:, 1], triples[:, 1] + num_relations])
    return sparse.csr_array((np.ones(2 * len(triples), np.int64), where), (num_entities, 2 * num_relations))


class RelationStatistics:
    """Which directed relations go together at an entity, and how common each is."""

    def __init__(self, triples: Ids, num_relations: int) -> None:
        counts = relation_counts(triples, int(triples[:, [0, 2]].max(initial=0)) + 1, num_relations)
        has = counts.sign()
        self.together, self.holders = (has.T @ has).tocsr(), has.sum(0)
        self.share = (self.holders + 0.5) / (np.count_nonzero(np.diff(has.indptr)) + 1)
        fan_out = np.log((counts.sum(0) + 1) / (self.holders + 1))
        stored = np.arange(2 * num_relations) < num_relations
        columns = np.log(self.share) / 3, fan_out, np.roll(fan_out, num_relations), stored
        self.columns = np.column_stack(columns).astype(np.float32)

    def lift(self, relations: Ids) -> np.ndarray:
        share = self.share[relations, None]
        given = (self.together[relations].toarray() + _PRIOR_ENTITIES * share) / (self.holders + _PRIOR_ENTITIES)
        return np.log(given / share + 0.01).astype(np.float32) / 2


@dataclass(frozen=True)
class PathFeatures:
    """Features over `graph`, by `rules` and `statistics` that were drawn from the facts `mined`.

    A fact is never evidence for itself: no path uses its edge, and profiles and supports leave it out.
    """

    graph: KnowledgeGraph
    rules: Rules
    statistics: RelationStatistics
    mined: AnswerIndex

    @classmethod
    def mined_from(cls, graph: KnowledgeGraph, bounds: np.ndarray) -> "PathFeatures":
        return cls(graph, mine(graph, bounds), RelationStatistics(graph.triples, graph.num_relations), graph.answers)

    @cached_property
    def walked(self) -> WalkGraph:
        return walk_graph(self.graph, self.rules.bounds)

    @cached_property
    def counts(self) -> sparse.csr_array:
        return relation_counts(self.graph.triples, self.graph.num_entities, self.graph.num_relations)

    @cached_property
    def kinds(self) -> tuple[Ids, Ids]:
        """Entities with the same counts have the same profiles. Gives one of each kind, and each entity's kind."""
        hashes = self.counts @ np.random.default_rng(0).integers(2**63, size=self.counts.shape[1])
        _, representatives, kind_of = np.unique(hashes, return_index=True, return_inverse=True)
        return representatives, kind_of

    @cached_property
    def ends_by_relation(self) -> tuple[Ids, Ids]:
        """Each directed relation's offset, and from there on, the entity that each of its facts leaves."""
        counts = self.counts.tocsc()
        return np.append(0, counts.data.cumsum())[counts.indptr], counts.indices.repeat(counts.data)

    def without(self, facts: Ids) -> "PathFeatures":
        return replace(self, graph=self.graph.without(facts))

    def around(self, triple: Ids) -> "PathFeatures":
        """The same for this triple, whatever facts are then taken away, over only the facts that can bear on it."""
        graph, longest = self.graph, max(2, len(self.rules.bounds) - 1)
        from_head, from_tail = (hop_distances(graph, end, longest - 1) for end in triple[[0, 2]])
        on_a_path = from_head + from_tail <= longest
        on_a_path[triple[[0, 2]]] = True
        return replace(self, graph=graph.with_triples(graph.triples[on_a_path[graph.triples[:, [0, 2]]].any(1)]))

    def pieces(self, count: int, size: int | None = None) -> list[slice]:
        """Of `count` queries, by default few enough for a table of all answers to stay in cache.

        Threads may then share this object.
        """
        _ = self.walked, self.counts, self.rules.both_ways, size or self.kinds
        size = size or max(1, _ROWS_AT_ONCE // self.graph.num_entities)
        return [slice(start, start + size) for start in range(0, count, size)]

    def affordable(self, relations: Ids) -> int:
        """How many queries with these relations, from the first, a check may rank among all entities.

        Each further relation costs a profile of every entity, which is far more than a query does.
        """
        firsts = np.append(np.sort(np.unique(relations, return_index=True)[1]), len(relations))
        return int(firsts[min(_MOST_PROFILES // self.graph.num_entities, len(firsts) - 1)])

    def _evidence(
        self, queries: Ids, goals: tuple[Ids, Ids] | None, enough: int, nearness: bool
    ) -> tuple[Ids, Ids, np.ndarray, int]:
        nothing = np.empty(0, np.int64)
        lists = [
            part
            for rows, entities in (goals or (nothing, nothing), self.mined.answers(queries))
            for part in (group_offsets(rows, len(queries)), np.ascontiguousarray(entities))
        ]
        queries = np.ascontiguousarray(queries)
        return rule_evidence(self.walked, *self.rules.both_ways, queries, *lists, enough, nearness)

    def evidence(self, queries: Ids, goals: tuple[Ids, Ids] | None = None) -> tuple[Ids, Ids, np.ndarray]:
        """(row of `queries`, entity, evidence) for the pairs that have any, among all or among sorted `goals`."""
        return self._evidence(queries, goals, _EVERY_ROW, True)[:3]

    def evidence_in_parts(self, queries: Ids, nearness: bool = True) -> Iterator[tuple[Ids, Ids, Ids, np.ndarray]]:
        """The same in bounded memory: some rows of `queries`, then `evidence` of those."""
        start = 0
        while start < len(queries):
            rows, entities, evidence, done = self._evidence(queries[start:], None, _ROWS_AT_ONCE, nearness)
            yield start + np.arange(done), rows, entities, evidence
            start += done

    def profiles(self, entities: Ids, relations: Ids, own: Ids | None = None) -> np.ndarray:
        """A row for each (entity, directed relation). `own` is as for `entity_profile`."""
        present = np.flatnonzero(np.bincount(relations))
        counts, lift_rows = self.counts, np.searchsorted(present, relations)
        asked = (
            np.ascontiguousarray(ids, np.int64)
            for ids in (entities, relations, lift_rows, 0 * entities if own is None else own)
        )
        lift, of_relations = self.statistics.lift(present), self.statistics.columns
        return profile_kernel.entity_profile(counts.indptr, counts.indices, counts.data, lift, *asked, of_relations)
