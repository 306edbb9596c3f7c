"""The subgraph around each of a batch of triples.

    d_h(v), d_t(v) = undirected hops from the head without the tail, and from the tail without the head
    enclosing      = the targets, and every v with d_h(v) <= k and d_t(v) <= k
    outer          = every other v with d_h(v) <= k or d_t(v) <= k
    directed       = enclosing, with d_h along the facts' directions and d_t against them, if that keeps any v

A search never goes on from the other target, so no fact between the two targets bears on a distance.
Each triple may hide one fact of the graph, which every step then passes over.
"""

from heapq import heapify, heappop
from typing import NamedTuple, TypeAlias

import numpy as np

from kgtoolkit.graph import Adjacency, Ids
from kgtoolkit.graph.triples import group_offsets
from kgtoolkit.kernels.compilation import Array, inlined, kernel

UNLIMITED = 2**40
MOST_HOPS = 16
NO_FACT = (-1, -1, -1)
_ABSENT = -1

_Fact: TypeAlias = tuple[int, int, int]


class SearchIndex(NamedTuple):
    """An `Adjacency`, in which the run of one entity's edges of one relation ends at `run_end[edge]`.

    An entity's outgoing edges come first, and its incoming ones start at `first_incoming[entity]`.

    The `light` arrays list each fact once more, at the end that has fewer facts. Every fact among a set of nodes is
    found there without reading a hub's edges.
    """

    offsets: Array
    neighbour: Array
    relation: Array
    run_end: Array
    first_incoming: Array
    light_offsets: Array
    light_neighbour: Array
    light_relation: Array
    num_relations: int


class Limits(NamedTuple):
    """`neighbours` is for each target, and is 0 for an enclosing subgraph."""

    hops: int
    nodes: int
    neighbours: int
    searched_edges: int


class _Search(NamedTuple):
    """`queue[:size[0]]` holds the nodes reached, nearest first. All others have the distance hops + 1.

    It follows a node's edges from `starts[node]` up to `stops[node]`.
    """

    starts: Array
    stops: Array
    distance: Array
    parent: Array
    queue: Array
    size: Array


_Searches: TypeAlias = tuple[_Search, _Search]


def search_index(adjacency: Adjacency, num_relations: int) -> SearchIndex:
    offsets, relation, neighbour = adjacency
    degrees = np.diff(offsets)
    source = np.repeat(np.arange(len(degrees)), degrees)
    run_ends = np.flatnonzero(np.diff(source * 2 * num_relations + relation, append=-1)) + 1
    # Between ends of equal degree, the head holds the fact.
    light = degrees[source] < degrees[neighbour] + (relation < num_relations)
    # Unsigned, so that numba emits no check for negative indexes.
    return SearchIndex(
        offsets,
        neighbour.astype(np.uint32),
        relation,
        np.repeat(run_ends, np.diff(run_ends, prepend=0)),
        offsets[:-1] + np.bincount(source[relation < num_relations], minlength=len(degrees)),
        group_offsets(source[light], len(degrees)),
        neighbour[light].astype(np.uint32),
        relation[light],
        num_relations,
    )


@inlined
def _edges_of(offsets: Array, node: int) -> range:
    return range(np.uint64(offsets[node]), np.uint64(offsets[node + 1]))


@inlined
def _fact(triples: Ids, row: int) -> _Fact:
    return triples[row, 0], triples[row, 1], triples[row, 2]


@inlined
def _is_hidden(index: SearchIndex, hidden: _Fact, node: int, edge: int) -> bool:
    head, relation, tail = hidden
    return (node == head and index.neighbour[edge] == tail and index.relation[edge] == relation) or (
        node == tail and index.neighbour[edge] == head and index.relation[edge] == relation + index.num_relations
    )


@inlined
def _degree(offsets: Array, hidden: _Fact, node: int) -> int:
    return offsets[node + 1] - offsets[node] - (node == hidden[0]) - (node == hidden[2])


@kernel
def _new_search(starts: Array, stops: Array, hops: int) -> _Search:
    distance = np.empty(len(starts), np.int8)
    distance[:] = hops + 1
    parent, queue = np.empty(len(starts), np.uint32), np.empty(len(starts), np.uint32)
    return _Search(starts, stops, distance, parent, queue, np.zeros(1, np.int64))


@kernel
def _search(
    index: SearchIndex, limits: Limits, hidden: _Fact, root: int, other: int, last_other: int, search: _Search
) -> None:
    """Breadth first from `root`, not through `other`, nor through a node with more edges than may still be read.

    `last_other` is the `other` of what `search` holds, or is absent if that cannot be used again.
    """
    starts, stops, distance, parent, queue, size = search
    hops, offsets, neighbours = limits.hops, index.offsets, index.neighbour
    if last_other != _ABSENT and queue[0] == root and min(distance[last_other], distance[other]) >= hops:
        return  # neither this target nor the last stands in the way, so the last search holds
    for place in range(size[0]):
        distance[queue[place]] = hops + 1
    distance[root], queue[0] = 0, root
    place, reached, allowance = 0, 1, limits.searched_edges
    while place < reached and distance[queue[place]] < hops:
        node = np.int64(queue[place])
        place += 1
        if node != root:
            degree = _degree(offsets, hidden, node)
            if node == other or degree > allowance:
                continue
            allowance -= degree
        further, may_hide = distance[node] + 1, node == hidden[0] or node == hidden[2]
        for edge in range(np.uint64(starts[node]), np.uint64(stops[node])):
            neighbour = neighbours[edge]
            if distance[neighbour] > hops and not (may_hide and _is_hidden(index, hidden, node, edge)):
                distance[neighbour], parent[neighbour], queue[reached] = further, node, neighbour
                reached += 1
    size[0] = reached


@inlined
def _search_both(
    index: SearchIndex, limits: Limits, triples: Ids, hidden_facts: Ids, row: int, last_row: int, searches: _Searches
) -> None:
    """From the head and from the tail of `row`. `searches` hold those of `last_row`, if that is not absent."""
    (head, _, tail), hidden = _fact(triples, row), _fact(hidden_facts, row)
    same_graph = last_row != _ABSENT and hidden == _fact(hidden_facts, last_row)
    _search(index, limits, hidden, head, tail, triples[last_row, 2] if same_graph else _ABSENT, searches[0])
    _search(index, limits, hidden, tail, head, triples[last_row, 0] if same_graph else _ABSENT, searches[1])


@inlined
def _keep(node: int, kept: Array, place_of: Array, count: int) -> int:
    """Makes `node` one of `kept[:count]`, and gives the new count."""
    if place_of[node] == _ABSENT:
        kept[count], place_of[node] = node, count
        count += 1
    return count


@inlined
def _release(kept: Array, place_of: Array, start: int, stop: int) -> None:
    for place in range(start, stop):
        place_of[kept[place]] = _ABSENT


@kernel
def _keep_enclosing(
    offsets: Array,
    limits: Limits,
    hidden: _Fact,
    from_head: _Search,
    from_tail: _Search,
    kept: Array,
    place_of: Array,
    count: int,
) -> int:
    """By (d_h + d_t, min(d_h, d_t), degree, id), each node with its ways to both targets, until one does not fit."""
    to_head, to_tail, hops = from_head.distance, from_tail.distance, limits.hops
    smaller = from_head if from_head.size[0] < from_tail.size[0] else from_tail
    keys = [np.int64(0) for _ in range(0)]
    for node in smaller.queue[: smaller.size[0]]:
        if to_head[node] <= hops and to_tail[node] <= hops and place_of[node] == _ABSENT:
            nearness = (to_head[node] + to_tail[node]) * (MOST_HOPS + 1) + min(to_head[node], to_tail[node])
            keys.append((nearness << 52) + (min(_degree(offsets, hidden, node), 2**20 - 1) << 32) + np.int64(node))
    heapify(keys)
    while keys:
        start, before = heappop(keys) & (2**32 - 1), count
        for parent, distance in ((from_head.parent, to_head), (from_tail.parent, to_tail)):
            step = start
            while distance[step] > 0 and (limits.neighbours > 0 or max(to_head[step], to_tail[step]) <= hops):
                count = _keep(step, kept, place_of, count)
                step = np.int64(parent[step])
        if count > limits.nodes:
            _release(kept, place_of, before, count)
            return before
    return count


@kernel
def _keep_neighbours(
    index: SearchIndex, hidden: _Fact, search: _Search, other: int, kept: Array, place_of: Array, count: int, most: int
) -> int:
    """A target's direct neighbours, 1, 2, 4... of each relation in turn, then the further ones, nearest first."""
    root, neighbours, run_end = np.int64(search.queue[0]), index.neighbour, index.run_end
    quota, passed_over = 1, True
    while passed_over and count < most:
        edge, passed_over = index.offsets[root], False
        while edge < index.offsets[root + 1]:
            stop, taken = run_end[edge], 0
            while edge < stop and taken < quota and count < most:
                if neighbours[edge] != other and not _is_hidden(index, hidden, root, edge):
                    taken, count = taken + 1, _keep(np.int64(neighbours[edge]), kept, place_of, count)
                edge += 1
            passed_over |= edge < stop
            edge = stop
        quota *= 2
    for node in search.queue[: search.size[0]]:
        if count >= most:
            break
        count = _keep(np.int64(node), kept, place_of, count)
    return count


@inlined
def _joins(nodes: Array, one: int, another: int, hops: int) -> bool:
    """Whether a fact between two kept nodes is kept: both are enclosing, or it is a step towards a target."""
    near_head, near_tail = max(nodes[one, 1], nodes[another, 1]) <= hops, max(nodes[one, 2], nodes[another, 2]) <= hops
    steps_from_head, steps_from_tail = nodes[one, 1] != nodes[another, 1], nodes[one, 2] != nodes[another, 2]
    return (near_head and near_tail) or (near_head and steps_from_head) or (near_tail and steps_from_tail)


@kernel
def _with_room(rows: Array, needed: int) -> Array:
    if needed <= len(rows):
        return rows
    grown = np.empty((2 * needed, 3), np.int64)
    for row in range(len(rows)):
        for column in range(3):
            grown[row, column] = rows[row, column]
    return grown


@kernel
def extract(
    index: SearchIndex, limits: Limits, triples: Ids, hidden_facts: Ids, with_target: bool, directed: bool
) -> tuple[Ids, Ids, Ids]:
    """Rows of (entity, d_h, d_t) for nodes, (node, relation, node) for edges, and (nodes, edges) for subgraphs.

    Each subgraph starts with its head, then its tail, and with the target edge if that is asked for.
    Consecutive triples that share a target and a hidden fact share the search around it.
    """
    num_entities, num_relations, hops = len(index.offsets) - 1, index.num_relations, limits.hops
    light_offsets, light_neighbour, light_relation = index.light_offsets, index.light_neighbour, index.light_relation
    starts, middles, stops = index.offsets[:-1], index.first_incoming, index.offsets[1:]
    both_ways, last_both_ways = (_new_search(starts, stops, hops), _new_search(starts, stops, hops)), np.int64(_ABSENT)
    one_way = (_new_search(starts, middles, hops), _new_search(middles, stops, hops)) if directed else both_ways
    kept, place_of = np.empty(num_entities, np.int64), np.empty(num_entities, np.int32)
    place_of[:] = _ABSENT
    nodes, edges = np.empty((64 * len(triples), 3), np.int64), np.empty((128 * len(triples), 3), np.int64)
    sizes, first_node, num_edges = np.empty((len(triples), 2), np.int64), 0, 0
    for row in range(len(triples)):
        (head, target_relation, tail), hidden = _fact(triples, row), _fact(hidden_facts, row)
        count = targets = _keep(tail, kept, place_of, _keep(head, kept, place_of, np.int64(0)))
        from_head, from_tail = one_way
        if directed:
            _search_both(index, limits, triples, hidden_facts, row, row - 1, one_way)
            count = _keep_enclosing(index.offsets, limits, hidden, from_head, from_tail, kept, place_of, targets)
        if count == targets:
            _search_both(index, limits, triples, hidden_facts, row, last_both_ways, both_ways)
            (from_head, from_tail), last_both_ways = both_ways, np.int64(row)
            count = _keep_enclosing(index.offsets, limits, hidden, from_head, from_tail, kept, place_of, targets)
        count = _keep_neighbours(index, hidden, from_head, tail, kept, place_of, count, count + limits.neighbours)
        count = _keep_neighbours(index, hidden, from_tail, head, kept, place_of, count, count + limits.neighbours)

        nodes, first_edge, room = _with_room(nodes, first_node + count), num_edges, 1
        for place in range(count):
            node, entity = first_node + place, kept[place]
            nodes[node, 0] = entity
            nodes[node, 1] = from_head.distance[entity] if place >= targets else entity != head
            nodes[node, 2] = from_tail.distance[entity] if place >= targets else entity != tail
            room += light_offsets[entity + 1] - light_offsets[entity]

        edges = _with_room(edges, num_edges + room)
        head_node, tail_node = first_node, first_node + targets - 1
        if with_target:
            edges[num_edges, 0], edges[num_edges, 1], edges[num_edges, 2] = head_node, target_relation, tail_node
            num_edges += 1
        for place in range(count):
            for edge in _edges_of(light_offsets, kept[place]):
                if place_of[light_neighbour[edge]] == _ABSENT:
                    continue
                source, destination = first_node + place, first_node + place_of[light_neighbour[edge]]
                relation = np.int64(light_relation[edge])
                if relation >= num_relations:
                    source, relation, destination = destination, relation - num_relations, source
                fact = nodes[source, 0], relation, nodes[destination, 0]
                if (
                    fact != (head, target_relation, tail)
                    and fact != hidden
                    and _joins(nodes, source, destination, hops)
                ):
                    edges[num_edges, 0], edges[num_edges, 1], edges[num_edges, 2] = source, relation, destination
                    num_edges += 1

        _release(kept, place_of, 0, count)
        sizes[row, 0], sizes[row, 1] = count, num_edges - first_edge
        first_node += count
    return nodes[:first_node], edges[:num_edges], sizes
