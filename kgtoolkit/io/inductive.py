"""Cutting one graph into two with no entity in common."""

from bisect import bisect_left

import numpy as np
from numpy.typing import NDArray

from kgtoolkit.errors import KGError
from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.io.splitting import generator
from kgtoolkit.notices import notify

INFERENCE_SHARE = 0.25


def cut(graph: KnowledgeGraph, seed: int) -> tuple[KnowledgeGraph, KnowledgeGraph]:
    """A graph to train on, and one of other entities with about a quarter of the facts that survive the cut.

    The second is a neighbourhood, not a random sample, so that its entities still have paths between them.
    """
    head, relation, tail = np.ascontiguousarray(graph.triples.T)
    ranks = _outward_ranks(graph, seed)

    def sides(size: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        unseen = ranks < size
        for side in (False, True):
            # An entity with no fact on its own side joins its neighbours on the other.
            within = (unseen[head] == side) & (unseen[tail] == side)
            stranded = unseen == side
            stranded[head[within]] = stranded[tail[within]] = False
            unseen[stranded] = not side
        return ~unseen[head] & ~unseen[tail], unseen[head] & unseen[tail]

    def share(size: int) -> float:
        training, inference = (int(side.sum()) for side in sides(size))
        return inference / max(training + inference, 1)

    size = bisect_left(range(graph.num_entities), INFERENCE_SHARE, key=share)
    training, inference = sides(min(size, max(size - 1, 0), key=lambda size: abs(share(size) - INFERENCE_SHARE)))
    inference &= np.isin(relation, relation[training])
    if not inference.any():
        raise KGError("This graph cannot be cut into two that share relations but no entity. Leave out --inductive.")
    if lost := len(graph) - training.sum() - inference.sum():
        notify(f"Left out {lost:,} of {len(graph):,} facts: they join the two graphs, or train lacks their relation.")
    relations = np.unique(relation[training])
    return _subgraph(graph, graph.triples[training], relations), _subgraph(graph, graph.triples[inference], relations)


def _outward_ranks(graph: KnowledgeGraph, seed: int) -> Ids:
    """Each entity's place in an order that goes component by component, outwards from a random entity of each."""
    from scipy import sparse

    size = graph.num_entities
    head, _, tail = graph.triples.T
    # A step to or from a hub is long, or else the neighbourhood would be one hub and its unrelated leaves.
    lengths = np.maximum(graph.degrees[head], graph.degrees[tail]).astype(float)
    links = sparse.csr_matrix((lengths, (head, tail)), (size, size))
    _, components = sparse.csgraph.connected_components(links, directed=False)
    shuffled = generator(seed).permutation(size)
    _, firsts = np.unique(components[shuffled], return_index=True)
    distances = sparse.csgraph.dijkstra(links, directed=False, indices=shuffled[firsts], min_only=True)
    return np.argsort(shuffled[np.lexsort((distances[shuffled], firsts[components[shuffled]]))])


def _subgraph(graph: KnowledgeGraph, triples: Ids, relations: Ids) -> KnowledgeGraph:
    used = np.bincount(triples[:, [0, 2]].ravel(), minlength=graph.num_entities) > 0
    head, tail = (np.cumsum(used) - 1)[triples[:, [0, 2]].T]
    renumbered = np.column_stack([head, np.searchsorted(relations, triples[:, 1]), tail])
    return KnowledgeGraph(graph.entities.take(np.flatnonzero(used)), graph.relations.take(relations), renumbered)
