"""What the rules that fire between two entities add up to.

A rule with support S gives a pair six estimates. Three are confidences: S over all the pairs that its body joins,
over those whose head has the relation, and over those whose tail has it. Three share S out among the pairs by their
balanced, forward and backward weight, so that a path through a hub counts for less.
"""

import numpy as np

from kgtoolkit.kernels.compilation import Array, inlined, kernel
from kgtoolkit.kernels.path_walk import (
    BACKWARD,
    BALANCED,
    FIRST_ROOM,
    FORWARD,
    PATHS,
    Trie,
    WalkGraph,
    new_walk,
    walk_from,
)

# The columns of a rule's row. PER_* are 1 / denominator; *_ANALOGY say that the body ends or starts with the target.
SUPPORT, PER_PAIR, PER_BALANCED, PER_HEAD_PAIR, PER_FORWARD, HEAD_ANALOGY, PER_TAIL_PAIR, PER_BACKWARD, TAIL_ANALOGY = (
    range(9)
)

# The columns of a pair's row. Those of one side stand twice: for the fact's head, then for its tail.
# LINKS, COMMON and CLOSENESS need no rule: facts between the two, paths of two steps, and their sum of 1 / degree.
SAME, LINKS, COMMON, RULES, PATH_COUNT, BEST, RUNNER_UP, BEST_SUPPORT, BEST_BALANCED, CLOSENESS = range(10)
CONFIDENCE_BY_LENGTH, BALANCED_BY_LENGTH, LENGTH_CLASSES = 10, 15, 5
HEAD_SIDE, TAIL_SIDE, EVIDENCE_COLUMNS = 20, 27, 34
SIDE_BEST, SIDE_SUM, SIDE_SQUARES, SIDE_BEST_SHARE, SIDE_SHARES, SIDE_BEST_ANALOGY, SIDE_ANALOGIES = range(7)


_COMMON_UP_TO_DEGREE = 200


@inlined
def _open_row(entity: int, row_of: Array, reached: Array, evidence: Array, count: int) -> int:
    """Gives the entity a row, if it has none. Returns the number of rows."""
    if row_of[entity] >= 0:
        return count
    reached[count], row_of[entity] = entity, count
    for column in range(EVIDENCE_COLUMNS):
        evidence[count, column] = 0
    return count + 1


@kernel
def _add_nearness(
    graph: WalkGraph,
    source: int,
    relation: int,
    goals: Array,
    row_of: Array,
    reached: Array,
    evidence: Array,
    count: int,
) -> int:
    offsets, relations, neighbours = graph.offsets, graph.relation, graph.neighbour
    if goals[source]:
        count = _open_row(source, row_of, reached, evidence, count)
        evidence[row_of[source], SAME] = 1
    for edge in range(offsets[source], offsets[source + 1]):
        middle = np.int64(neighbours[edge])
        if middle == source:
            continue
        if goals[middle] and relations[edge] != relation:
            count = _open_row(middle, row_of, reached, evidence, count)
            evidence[row_of[middle], LINKS] += 1
        degree = offsets[middle + 1] - offsets[middle]
        for onward in range(offsets[middle], offsets[middle + 1] if degree <= _COMMON_UP_TO_DEGREE else 0):
            end = np.int64(neighbours[onward])
            if goals[end] and end != source and end != middle:
                count = _open_row(end, row_of, reached, evidence, count)
                evidence[row_of[end], COMMON] += 1
                evidence[row_of[end], CLOSENESS] += 1 / degree
    return count


@inlined
def _add_side(evidence: Array, row: int, side: int, confidence: float, share: float, analogy: float) -> None:
    evidence[row, side + SIDE_BEST] = max(evidence[row, side + SIDE_BEST], confidence)
    evidence[row, side + SIDE_SUM] += confidence
    evidence[row, side + SIDE_SQUARES] += confidence * confidence
    evidence[row, side + SIDE_BEST_SHARE] = max(evidence[row, side + SIDE_BEST_SHARE], share)
    evidence[row, side + SIDE_SHARES] += share
    evidence[row, side + SIDE_BEST_ANALOGY] = max(evidence[row, side + SIDE_BEST_ANALOGY], analogy * share)
    evidence[row, side + SIDE_ANALOGIES] += analogy * share


@kernel
def rule_evidence(
    graph: WalkGraph,
    trie: Trie,
    rules: Array,
    queries: Array,
    goal_offsets: Array,
    goal_entities: Array,
    mined_offsets: Array,
    mined_entities: Array,
    enough: int,
    nearness: bool,
) -> tuple[Array, Array, Array, int]:
    """(query, entity, evidence) for each entity that a rule reaches, and for the query's own entity.

    Only a query's goals are looked for, unless there are none at all. An answer that the rules were mined from is taken
    off their support. The trie's node r is the root of directed relation r's rules.
    It stops after the query that brings the rows to `enough`, and gives the number of queries done too.
    """
    num_entities, everyone = len(graph.offsets) - 1, len(goal_entities) == 0
    most = min(len(queries) * num_entities if everyone else len(goal_entities), enough + num_entities)
    asked, reached = np.empty(most, np.int64), np.empty(most, np.int64)
    evidence = np.empty((most, EVIDENCE_COLUMNS), np.float32)
    walk, goals = new_walk(graph, FIRST_ROOM), np.full(num_entities, everyone)
    mined, row_of, count = np.zeros(num_entities, np.float32), np.full(num_entities, -1), np.int64(0)
    for query in range(len(queries)):
        if count >= enough:
            return asked[:count], reached[:count], evidence[:count], query
        source, relation, first = queries[query, 0], queries[query, 1], count
        near, far = (HEAD_SIDE, TAIL_SIDE) if 2 * relation < graph.num_directed else (TAIL_SIDE, HEAD_SIDE)
        for at in range(goal_offsets[query], goal_offsets[query + 1]):
            goals[goal_entities[at]] = True
        for at in range(mined_offsets[query], mined_offsets[query + 1]):
            mined[mined_entities[at]] = 1
        if nearness:
            count = _add_nearness(graph, source, relation, goals, row_of, reached, evidence, count)
        walk, groups = walk_from(graph, trie, relation, source, goals, walk)
        starts, ends, sums = walk.starts, walk.ends, walk.sums
        for group in range(groups):
            rule, length_class = np.uint64(walk.bodies[group]), min(max(walk.lengths[group], 1), LENGTH_CLASSES) - 1
            for pair in range(np.uint64(starts[group]), np.uint64(starts[group + 1])):
                entity = ends[pair]
                support = rules[rule, SUPPORT] - mined[entity]
                if support <= 0:
                    continue
                if row_of[entity] < 0:
                    count = _open_row(entity, row_of, reached, evidence, count)
                row, confidence = np.uint64(row_of[entity]), support * rules[rule, PER_PAIR]
                balanced = support * rules[rule, PER_BALANCED] * sums[pair, BALANCED]
                evidence[row, RULES] += 1
                evidence[row, PATH_COUNT] += sums[pair, PATHS]
                evidence[row, RUNNER_UP] = max(evidence[row, RUNNER_UP], min(evidence[row, BEST], confidence))
                evidence[row, BEST] = max(evidence[row, BEST], confidence)
                evidence[row, BEST_SUPPORT] = max(evidence[row, BEST_SUPPORT], support * confidence)
                evidence[row, BEST_BALANCED] = max(evidence[row, BEST_BALANCED], balanced)
                evidence[row, CONFIDENCE_BY_LENGTH + length_class] += confidence
                evidence[row, BALANCED_BY_LENGTH + length_class] += balanced
                forward = support * rules[rule, PER_FORWARD] * sums[pair, FORWARD]
                _add_side(evidence, row, near, support * rules[rule, PER_HEAD_PAIR], forward, rules[rule, HEAD_ANALOGY])
                backward = support * rules[rule, PER_BACKWARD] * sums[pair, BACKWARD]
                _add_side(evidence, row, far, support * rules[rule, PER_TAIL_PAIR], backward, rules[rule, TAIL_ANALOGY])
        for at in range(first, count):
            asked[at], row_of[reached[at]] = query, -1
        for at in range(goal_offsets[query], goal_offsets[query + 1]):
            goals[goal_entities[at]] = False
        for at in range(mined_offsets[query], mined_offsets[query + 1]):
            mined[mined_entities[at]] = 0
    return asked[:count], reached[:count], evidence[:count], len(queries)
