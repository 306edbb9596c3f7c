"""The paths that join a triple's two ends."""

import numpy as np

from kgtoolkit.graph import Ids, KnowledgeGraph, invert
from kgtoolkit.graph.triples import as_stored, expand_ranges

_MOST_PATHS = 200_000


def _extend(graph: KnowledgeGraph, ends: Ids) -> tuple[Ids, Ids]:
    """Every edge that leaves one of `ends`, as (position in `ends`, step)."""
    offsets, relation, neighbour = graph.adjacency
    owners, edges = expand_ranges(offsets[ends], offsets[ends + 1])
    return owners, np.column_stack([ends[owners], relation[edges], neighbour[edges]])


def hop_distances(graph: KnowledgeGraph, start: int, limit: int) -> Ids:
    """Undirected hops from `start`; limit + 1 for all that lie further."""
    distances = np.full(graph.num_entities, limit + 1)
    distances[start] = 0
    for depth in range(1, limit + 1):
        reached = _extend(graph, np.flatnonzero(distances == depth - 1))[1][:, 2]
        distances[reached] = np.minimum(distances[reached], depth)
    return distances


def connecting_paths(graph: KnowledgeGraph, triple: Ids, max_length: int) -> list[Ids]:
    """The simple paths from head to tail over facts and inverses, never over the triple itself.

    One array of shape (paths, length, 3) for each length that has any. Where partial paths grow past 200,000,
    those through the entities with the fewest facts go on.
    """
    head, _, tail = triple
    if graph.degrees[head] > graph.degrees[tail]:
        reverse = connecting_paths(graph, invert(triple[None], graph.num_relations)[0], max_length)
        return [invert(paths[:, ::-1].reshape(-1, 3), graph.num_relations).reshape(paths.shape) for paths in reverse]
    to_tail, itself = hop_distances(graph, tail, max_length - 1), as_stored(triple[None], graph.num_relations)
    found, partial, ends = [], np.empty((1, 0, 3), np.int64), np.array([head])
    for length in range(1, max_length + 1):
        owners, steps = _extend(graph, ends)
        near = to_tail[steps[:, 2]] <= max_length - length
        paths = np.concatenate([partial[owners[near]], steps[near, None]], axis=1)
        arrived = paths[:, -1, 2] == tail
        complete = paths[arrived & (as_stored(paths[:, -1], graph.num_relations) != itself).any(1)]
        if len(complete) and head != tail:
            found.append(complete)
        partial = paths[~arrived & (paths[:, :, 0] != paths[:, -1:, 2]).all(1)]
        partial = partial[np.argsort(graph.degrees[partial[:, :, 2]].sum(1), kind="stable")]
        partial = partial[np.cumsum(graph.degrees[partial[:, -1, 2]]) <= 25 * _MOST_PATHS][:_MOST_PATHS]
        ends = partial[:, -1, 2]
    return found
