"""The simple paths from one entity, gathered by their body: the sequence of relations that they follow.

A path counts if the degrees of its inner entities multiply to at most `bounds[length]`. That reads the same from
either end, and allows each first edge at most that many paths of each length, however large the hubs.

A path's `forward` weight is the chance that a walk takes it, given its first edge and its body: the product, over
inner entities, of 1 / (edges that leave with the next relation). `backward` is the same from the other end.
"""

from typing import NamedTuple

import numpy as np

from kgtoolkit.kernels.compilation import Array, inlined, kernel

PATHS, FORWARD, BACKWARD, BALANCED = range(4)  # the columns of `Walk.sums`; balanced is sqrt(forward × backward)

# As arrays' integers: numba compiles a function once more for each plain number that it is called with.
FIRST_ROOM, FIRST_ROOT = np.int64(2**15), np.int64(0)

_MANY_CHILDREN, _CHILDREN_FOR_A_SEARCH = 128, 16

_ROW = np.dtype(
    [
        ("edge", "u4"),
        ("entity", "u4"),
        ("parent", "i4"),
        ("next", "i4"),
        ("product", "f8"),
        ("forward", "f4"),
        ("backward", "f4"),
    ]
)


class WalkGraph(NamedTuple):
    """`KnowledgeGraph.adjacency`, with each edge's share of its relation's edges at its source and at its end."""

    offsets: Array
    relation: Array
    neighbour: Array
    leaving_share: Array
    arriving_share: Array
    bounds: Array
    num_directed: int


class Trie(NamedTuple):
    """Node n's children are first_child[n]:first_child[n + 1], each reached by its `step`.

    A body ends where `entry` >= 0. A trie with no nodes stands for every body.
    """

    first_child: Array
    step: Array
    entry: Array


class Walk(NamedTuple):
    """Group g has the body `bodies[g]`, and the distinct ends `ends[starts[g]:starts[g + 1]]` with their `sums`."""

    bodies: Array
    lengths: Array
    starts: Array
    ends: Array
    sums: Array
    rows: Array
    pending: Array
    place: Array
    child: Array
    first_row: Array
    touched: Array


@kernel
def new_walk(graph: WalkGraph, room: int) -> Walk:
    relations = graph.num_directed
    return Walk(
        np.empty(room, np.int64),
        np.empty(room, np.int64),
        np.zeros(room + 1, np.int64),
        np.empty(room, np.uint32),
        np.empty((room, 4), np.float32),
        np.empty(room, _ROW),
        np.empty((len(graph.bounds) * relations + 1, 4), np.int64),
        np.full(len(graph.offsets), -1, np.int32),
        np.full(relations, -1, np.int64),
        np.full(relations, -1, np.int32),
        np.empty(relations, np.uint32),
    )


@kernel
def walk_from(graph: WalkGraph, trie: Trie, root: int, source: int, goals: Array, walk: Walk) -> tuple[Walk, int]:
    """The groups of paths that end where `goals` is set, in `walk` or in a larger one, and how many there are.

    A body is named by its entry in the trie, or else by its relations as digits in base `num_directed` + 1.
    """
    while True:
        groups = _walk(graph, trie, root, source, goals, walk)
        if groups >= 0:
            return walk, groups
        walk = new_walk(graph, 4 * len(walk.rows))


@inlined
def _has_few_edges(graph: WalkGraph, rows: Array, index: int, most: int) -> bool:
    """Whether at most so many edges leave the ends of the paths listed from `index`."""
    while index >= 0 and most >= 0:
        row = rows[np.uint64(index)]
        index, most = row.next, most - (graph.offsets[row.entity + 1] - graph.offsets[row.entity])
    return most >= 0


@kernel
def _look_up_children(graph: WalkGraph, trie: Trie, node: int, rows: Array, index: int, child: Array, on: bool) -> None:
    """Sets or clears `child` for the relations of those edges alone."""
    begin = trie.first_child[node]
    steps = trie.step[begin : trie.first_child[node + 1]]
    while index >= 0:
        row = rows[np.uint64(index)]
        index = row.next
        for edge in range(graph.offsets[row.entity], graph.offsets[row.entity + 1]):
            relation = graph.relation[edge]
            place = np.searchsorted(steps, relation) if on else len(steps)
            child[relation] = begin + place if place < len(steps) and steps[place] == relation else -1


@kernel
def _walk(graph: WalkGraph, trie: Trie, root: int, source: int, goals: Array, walk: Walk) -> int:
    """Depth first over bodies. A body's paths are a linked list of `rows`. Gives -1 when it runs out of room."""
    offsets, relations, neighbours, leaving_share, arriving_share, bounds, num_directed = graph
    bodies, lengths, starts, ends, sums, rows, pending, place, child, first_row, touched = walk
    every_body, longest, room = len(trie.step) == 0, len(bounds) - 1, len(rows)
    start = rows[0]
    start.entity, start.parent, start.next, start.product, start.forward, start.backward = source, -1, -1, 1, 1, 1
    pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = root, 0, 0, 1
    waiting, groups, found = 1, 0, 0
    while waiting:
        waiting -= 1
        node, length, first, used = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2], pending[waiting, 3]

        if every_body or trie.entry[node] >= 0:
            if found + used > room:
                return -1
            index = first
            while index >= 0:
                row = rows[np.uint64(index)]
                index = row.next
                if goals[row.entity]:
                    if place[row.entity] < 0:
                        place[row.entity], ends[found] = found, row.entity
                        sums[found, PATHS] = sums[found, FORWARD] = sums[found, BACKWARD] = sums[found, BALANCED] = 0
                        found += 1
                    at = np.uint64(place[row.entity])
                    sums[at, PATHS] += 1
                    sums[at, FORWARD] += row.forward
                    sums[at, BACKWARD] += row.backward
                    sums[at, BALANCED] += np.sqrt(row.forward * row.backward)
            if found > starts[groups]:
                for pair in range(starts[groups], found):
                    place[ends[pair]] = -1
                bodies[groups], lengths[groups] = node if every_body else trie.entry[node], length
                groups += 1
                starts[groups] = found

        children = range(0) if every_body else range(trie.first_child[node], trie.first_child[node + 1])
        if length == longest or not (every_body or len(children)):
            continue
        # With thousands of relations, going through a node's children would cost more than the walk itself.
        searches = len(children) > _MANY_CHILDREN and _has_few_edges(
            graph, rows, first, len(children) // _CHILDREN_FOR_A_SEARCH
        )
        if searches:
            _look_up_children(graph, trie, node, rows, first, child, searches)
            children = range(0)
        for member in children:
            child[trie.step[member]] = member
        branches, index, last_step = 0, first, length + 1 == longest
        while index >= 0:
            parent, row = index, rows[np.uint64(index)]
            index = row.next
            begin, end = offsets[row.entity], offsets[row.entity + 1]
            product = row.product * (end - begin) if length else 1.0
            if product > bounds[length + 1]:
                continue
            if used + end - begin > room:
                return -1
            backward = row.backward * arriving_share[row.edge] if length else np.float32(1)
            for edge in range(np.uint64(begin), np.uint64(end)):
                relation, entity = relations[edge], neighbours[edge]
                if (last_step and not goals[entity]) or not (every_body or child[relation] >= 0):
                    continue
                earlier = parent
                while earlier >= 0 and rows[np.uint64(earlier)].entity != entity:
                    earlier = rows[np.uint64(earlier)].parent
                if earlier >= 0:
                    continue
                if first_row[relation] < 0:
                    touched[branches] = relation
                    branches += 1
                new = rows[np.uint64(used)]
                new.edge, new.entity, new.parent, new.next = edge, entity, parent, first_row[relation]
                new.product, new.backward = product, backward
                new.forward = row.forward * leaving_share[edge] if length else np.float32(1)
                first_row[relation] = used
                used += 1
        for branch in range(branches):
            relation = touched[branch]
            pending[waiting, 0] = node * (num_directed + 1) + relation + 1 if every_body else child[relation]
            pending[waiting, 1], pending[waiting, 2], pending[waiting, 3] = length + 1, first_row[relation], used
            first_row[relation] = -1
            waiting += 1
        for member in children:
            child[trie.step[member]] = -1
        if searches:
            _look_up_children(graph, trie, node, rows, first, child, not searches)
    return groups
