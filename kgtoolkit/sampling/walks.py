"""A graph laid out for walking, and how far through its hubs a walk can afford to go."""

import numpy as np

from kgtoolkit.graph import KnowledgeGraph, inverse_relation
from kgtoolkit.kernels.path_walk import WalkGraph
from kgtoolkit.sampling.rule_keys import RuleKeys

PATHS_PER_FACT = 800

# A small graph can afford more for each fact, and a large one less.
_FEWEST_FACTS, _MOST_FACTS, _LEAST_SHARE = 8_000, 60_000, 0.075
_TRIAL_WALKS = 50_000
_ALWAYS_UP_TO = 3
_LEAST_COVERAGE = 0.3


def walk_graph(graph: KnowledgeGraph, bounds: np.ndarray) -> WalkGraph:
    offsets, relation, neighbour = graph.adjacency
    num_directed = 2 * graph.num_relations
    slots = np.repeat(np.arange(graph.num_entities), np.diff(offsets)) * num_directed + relation
    reverse_slots = neighbour.astype(np.int64) * num_directed + inverse_relation(relation, graph.num_relations)
    sizes = np.diff(np.flatnonzero(np.diff(slots, prepend=-1, append=-1)))
    leaving = np.repeat(1 / sizes, sizes).astype(np.float32)
    arriving = np.empty_like(leaving)
    arriving[np.argsort(reverse_slots)] = leaving  # the reversed edges are the same edges, in another order
    return WalkGraph(
        offsets, relation.view(np.uint32), neighbour.view(np.uint32), leaving, arriving, bounds, num_directed
    )


def affordable_bounds(graph: KnowledgeGraph, max_length: int, paths_per_fact: float = PATHS_PER_FACT) -> np.ndarray:
    """For each length from 0, the product of inner degrees that keeps the graph's paths of that length within budget.

    A random walk stands for as many paths as that product (Knuth's estimate). Lengths past three are left out once the
    budget covers too few walks.
    """
    offsets, _, neighbour = graph.adjacency
    budget = paths_per_fact * max(_FEWEST_FACTS, min(len(graph), _MOST_FACTS), _LEAST_SHARE * len(graph))
    rng, degrees, bounds = np.random.default_rng(0), np.diff(offsets), [np.inf, np.inf]
    edges = rng.integers(len(neighbour), size=_TRIAL_WALKS)
    visited, products = [np.searchsorted(offsets, edges, side="right") - 1, neighbour[edges]], np.ones(_TRIAL_WALKS)
    simple = visited[0] != visited[1]
    for length in range(2, min(max_length, RuleKeys(graph.num_relations).longest) + 1):
        products = products * degrees[visited[-1]]
        visited.append(neighbour[offsets[visited[-1]] + rng.integers(degrees[visited[-1]])])
        simple &= (visited[-1] != np.array(visited[:-1])).all(0)
        ranked = np.sort(products[simple])
        affordable = np.searchsorted(np.cumsum(ranked) * len(neighbour) / _TRIAL_WALKS, budget)
        if length > _ALWAYS_UP_TO and affordable <= _LEAST_COVERAGE * len(ranked):
            break
        bounds.append(min(bounds[-1], ranked[affordable] - 1 if affordable < len(ranked) else np.inf))
    # Hubs that the trial walks missed, or that are added later, are bounded too.
    return np.minimum(bounds[: max_length + 1], budget / 100)
