"""The two passes of rule mining: which bodies join the ends of facts, then how many pairs those bodies join."""

import numpy as np

from kgtoolkit.kernels.compilation import Array, kernel
from kgtoolkit.kernels.path_walk import BALANCED, FIRST_ROOM, FIRST_ROOT, FORWARD, Trie, WalkGraph, new_walk, walk_from

# Weights are summed as integers, so that totals do not depend on how the sources are shared among threads.
WEIGHT_UNIT = 2.0**-24


@kernel
def supported_rules(graph: WalkGraph, every_body: Trie, sources: Array) -> Array:
    """A rule's key, once for each fact of `sources` whose ends its body joins. A fact's own edge is no such body."""
    base, num_entities = graph.num_directed + 1, len(graph.offsets) - 1
    walk, goals = new_walk(graph, FIRST_ROOM), np.zeros(num_entities, np.bool_)
    first_fact, next_fact = np.full(num_entities, -1), np.empty(len(graph.relation), np.int32)
    keys = []
    for source in sources:
        facts = range(graph.offsets[source], graph.offsets[source + 1])
        if not len(facts) or 2 * graph.relation[facts.start] >= graph.num_directed:
            continue
        for edge in facts:
            if 2 * graph.relation[edge] < graph.num_directed:
                tail = graph.neighbour[edge]
                goals[tail], next_fact[edge], first_fact[tail] = True, first_fact[tail], edge
        walk, groups = walk_from(graph, every_body, FIRST_ROOT, source, goals, walk)
        for group in range(groups):
            body, places = walk.bodies[group], base ** walk.lengths[group]
            for pair in range(walk.starts[group], walk.starts[group + 1]):
                edge = first_fact[walk.ends[pair]]
                while edge >= 0:
                    digit = np.int64(graph.relation[edge]) + 1
                    if body != digit:
                        keys.append(digit * places + body)
                    edge = next_fact[edge]
        for edge in facts:
            goals[graph.neighbour[edge]], first_fact[graph.neighbour[edge]] = False, -1
    return np.array(keys)


@kernel
def joined_pairs(
    graph: WalkGraph, bodies: Trie, rule_offsets: Array, targets: Array, sources: Array
) -> tuple[Array, Array]:
    """For each body: its pairs, and their balanced weight.

    For each of body b's rules, rule_offsets[b]:rule_offsets[b + 1]: the pairs whose head has the rule's target
    relation, and their forward weight.
    """
    of_bodies, of_rules = np.zeros((len(rule_offsets) - 1, 2), np.int64), np.zeros((len(targets), 2), np.int64)
    walk, goals = new_walk(graph, FIRST_ROOM), np.ones(len(graph.offsets) - 1, np.bool_)
    last_to_have = np.full(graph.num_directed, -1)
    for source in sources:
        for edge in range(graph.offsets[source], graph.offsets[source + 1]):
            last_to_have[graph.relation[edge]] = source
        walk, groups = walk_from(graph, bodies, FIRST_ROOT, source, goals, walk)
        starts, sums = walk.starts, walk.sums
        for group in range(groups):
            body, pairs, forward, balanced = walk.bodies[group], starts[group + 1] - starts[group], 0.0, 0.0
            for pair in range(starts[group], starts[group + 1]):
                forward += sums[pair, FORWARD]
                balanced += sums[pair, BALANCED]
            of_bodies[body, 0] += pairs
            of_bodies[body, 1] += np.int64(balanced / WEIGHT_UNIT)
            for rule in range(rule_offsets[body], rule_offsets[body + 1]):
                if last_to_have[targets[rule]] == source:
                    of_rules[rule, 0] += pairs
                    of_rules[rule, 1] += np.int64(forward / WEIGHT_UNIT)
    return of_bodies, of_rules
