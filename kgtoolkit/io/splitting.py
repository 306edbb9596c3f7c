"""Holding facts out of one graph. A graph's facts are sorted, so a split depends only on them and the seed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kgtoolkit.errors import KGError
from kgtoolkit.graph import Dataset, KnowledgeGraph
from kgtoolkit.io.coverage import spare_facts
from kgtoolkit.notices import notify


def hold_out(graph: KnowledgeGraph, seed: int, relation: str | Sequence[str] | None, name: str) -> Dataset:
    names = [relation] if isinstance(relation, str) else list(relation or ())
    order = np.random.default_rng(seed).permutation(len(graph))
    triples = graph.triples[order]
    eligible = np.isin(triples[:, 1], [graph.relations.id(n) for n in names]) if names else np.ones(len(graph), bool)
    size = min(max(round(eligible.sum() / 10), 1), 10_000)
    spare = np.random.default_rng(seed).permutation(spare_facts(triples, graph.num_entities, eligible, 2 * size))[: 2 * size]
    valid, test = (np.sort(order[rows]) for rows in (spare[: len(spare) // 2], spare[len(spare) // 2 :]))
    train = graph.with_triples(np.delete(graph.triples, order[spare], axis=0))
    return Dataset(train, graph.triples[valid], graph.triples[test], name=name, self_split=True)
