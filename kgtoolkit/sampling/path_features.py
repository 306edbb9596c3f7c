"""What the path ranker reads: rule evidence for pairs, and relation profiles for entities."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from kgtoolkit.graph import AnswerIndex, Ids, KnowledgeGraph
from kgtoolkit.graph.triples import group_offsets
from kgtoolkit.kernels import entity_profile as profile_kernel
from kgtoolkit.kernels.path_walk import WalkGraph
from kgtoolkit.kernels.rule_evidence import rule_evidence
from kgtoolkit.sampling.rules import Rules, mine
from kgtoolkit.sampling.walks import walk_graph

PROFILE_COLUMNS = profile_kernel.PROFILE_COLUMNS + 4

_PRIOR_ENTITIES = 3
_ROWS_AT_ONCE = 2**19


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
        self.columns = np.column_stack([np.log(self.share) / 3, fan_out, np.roll(fan_out, num_relations), stored])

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

    def without(self, facts: Ids) -> "PathFeatures":
        return replace(self, graph=self.graph.without(facts))

    def pieces(self, count: int, size: int | None = None, rows: int = _ROWS_AT_ONCE) -> list[slice]:
        """Of `count` queries, few enough for their evidence to stay in cache. Threads may then share this object."""
        _ = self.walked, self.kinds, self.rules.both_ways
        size = size or max(1, rows // self.graph.num_entities)
        return [slice(start, start + size) for start in range(0, count, size)]

    def evidence(self, queries: Ids, goals: tuple[Ids, Ids] | None = None) -> tuple[Ids, Ids, np.ndarray]:
        """(row of `queries`, entity, evidence) for the pairs that have any, among all or among sorted `goals`."""
        nothing = np.empty(0, np.int64)
        lists = [
            part
            for rows, entities in (goals or (nothing, nothing), self.mined.answers(queries))
            for part in (group_offsets(rows, len(queries)), np.ascontiguousarray(entities))
        ]
        return rule_evidence(self.walked, *self.rules.both_ways, np.ascontiguousarray(queries), *lists)

    def profiles(self, entities: Ids, relations: Ids, own: Ids | None = None) -> np.ndarray:
        """A row for each (entity, directed relation). `own` is as for `entity_profile`."""
        present = np.flatnonzero(np.bincount(relations))
        counts, lift_rows = self.counts, np.searchsorted(present, relations)
        asked = (
            np.ascontiguousarray(ids, np.int64)
            for ids in (entities, relations, lift_rows, 0 * entities if own is None else own)
        )
        profile = profile_kernel.entity_profile(
            counts.indptr, counts.indices, counts.data, self.statistics.lift(present), *asked
        )
        return np.concatenate([profile, self.statistics.columns[relations]], axis=1, dtype=np.float32)
