"""HoGRN's entity update in one pass over the edges, with no edges × dim tensor.

    attention = tanh((h[source] * z[relation]) · (h[destination] * z[relation]))
    out[destination] += scale * attention * h[source] * z[relation]

Dropout acts on each destination's forward sum and inverse sum, and spares the self-loop.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numba import prange

from kgtoolkit.graph.triples import group_offsets
from kgtoolkit.kernels.compilation import PARTS, Array, array, inlined, kernel, part_range, threaded_kernel
from kgtoolkit.kernels.elementwise import draw_seed, dropout_factor, f32, tanh

SELF_LOOP = 2  # after the directions 0, forward, and 1, inverse


class SortedEdges(NamedTuple):
    """Edges sorted by destination, as `order` takes them. `by_source` lists their positions again, sorted by source."""

    offsets: Array
    source: Array
    destination: Array
    relation: Array
    direction: Array
    source_offsets: Array
    by_source: Array
    order: Array
    scale: Array = np.empty(0, f32)


@kernel
def _counting_sort(keys: Array, offsets: Array) -> Array:
    order, free = np.empty(len(keys), np.int64), offsets.copy()
    for position, key in enumerate(keys):
        order[free[key]] = position
        free[key] += 1
    return order


def sort_edges(
    source: Array, destination: Array, relation: Array, direction: Array, num_sources: int, num_destinations: int
) -> SortedEdges:
    offsets, source_offsets = group_offsets(destination, num_destinations), group_offsets(source, num_sources)
    order = _counting_sort(destination, offsets)
    source, destination, relation, direction = (ids[order] for ids in (source, destination, relation, direction))
    # Unsigned, so that numba emits no check for negative indexes.
    return SortedEdges(
        offsets.astype(np.uint64),
        source.astype(np.uint32),
        destination.astype(np.uint32),
        relation.astype(np.uint32),
        direction.astype(np.uint8),
        source_offsets.astype(np.uint64),
        _counting_sort(source, source_offsets).astype(np.uint64),
        order,
    )


@inlined
def _mask_start(destination: np.integer, direction: np.integer, dim: int) -> np.int64:
    return (2 * np.int64(destination) + np.int64(direction)) * dim


@kernel
def _forward_part(
    nodes: range, edges: SortedEdges, h: Array, z: Array, rate: f32, seed: int, attention: Array, out: Array
) -> None:
    dim = h.shape[1]
    for signed_node in nodes:
        node = np.uint64(signed_node)
        for i in range(dim):
            out[node, i] = 0
        for edge in range(edges.offsets[node], edges.offsets[signed_node + 1]):
            if edges.scale[edge] == 0:
                continue
            source, relation = edges.source[edge], edges.relation[edge]
            agreement = f32(0)
            for i in range(dim):
                agreement += h[source, i] * z[relation, i] * z[relation, i] * h[node, i]
            attention[edge] = tanh(agreement)
            weight = attention[edge] * edges.scale[edge]
            if rate > 0 and edges.direction[edge] != SELF_LOOP:
                start = _mask_start(node, edges.direction[edge], dim)
                for i in range(dim):
                    out[node, i] += weight * h[source, i] * z[relation, i] * dropout_factor(seed, start + i, rate)
            else:
                for i in range(dim):
                    out[node, i] += weight * h[source, i] * z[relation, i]


@inlined
def _upstream(edges: SortedEdges, edge: int, grad_out: Array, rate: f32, seed: int, scratch: Array) -> Array:
    """The gradient that reaches an edge's message, through the dropout."""
    node, dim = edges.destination[edge], grad_out.shape[1]
    if rate == 0 or edges.direction[edge] == SELF_LOOP:
        return grad_out[node]
    start = _mask_start(node, edges.direction[edge], dim)
    for i in range(dim):
        scratch[i] = grad_out[node, i] * dropout_factor(seed, start + i, rate)
    return scratch


@kernel
def _source_gradient_part(
    nodes: range,
    edges: SortedEdges,
    h: Array,
    z: Array,
    rate: f32,
    seed: int,
    attention: Array,
    grad_out: Array,
    grad_agreement: Array,
    grad_h: Array,
    grad_z: Array,
) -> None:
    dim = h.shape[1]
    scratch = np.empty(dim, f32)
    for signed_node in nodes:
        node = np.uint64(signed_node)
        for i in range(dim):
            grad_h[node, i] = 0
        for position in range(edges.source_offsets[node], edges.source_offsets[signed_node + 1]):
            edge = edges.by_source[position]
            if edges.scale[edge] == 0:
                continue
            destination, relation = edges.destination[edge], edges.relation[edge]
            upstream = _upstream(edges, edge, grad_out, rate, seed, scratch)
            weight = attention[edge] * edges.scale[edge]
            slope = (f32(1) - attention[edge] * attention[edge]) * edges.scale[edge]
            through = f32(0)
            if slope != 0:
                for i in range(dim):
                    through += upstream[i] * h[node, i] * z[relation, i]
            through *= slope
            grad_agreement[edge] = through
            for i in range(dim):
                direct, via_attention = weight * upstream[i], through * z[relation, i] * h[destination, i]
                grad_h[node, i] += (direct + via_attention) * z[relation, i]
                grad_z[relation, i] += (direct + via_attention + via_attention) * h[node, i]


@kernel
def _destination_gradient_part(
    nodes: range, edges: SortedEdges, h: Array, z: Array, grad_agreement: Array, grad_h: Array
) -> None:
    for edge in range(edges.offsets[nodes.start], edges.offsets[nodes.stop]):
        source, node, relation = edges.source[edge], edges.destination[edge], edges.relation[edge]
        through = grad_agreement[edge]
        if through != 0:
            for i in range(h.shape[1]):
                grad_h[node, i] += through * h[source, i] * z[relation, i] * z[relation, i]


@inlined
def _balanced_nodes(part: int, offsets: Array) -> range:
    """A part's nodes, cut so that the parts hold about as many edges."""
    share = part_range(part, np.int64(offsets[-1]))
    last = len(offsets) - 1
    stop = last if part == PARTS - 1 else np.searchsorted(offsets, share.stop)
    return range(np.searchsorted(offsets, share.start), stop)


@threaded_kernel
def _forward(edges: SortedEdges, h: Array, z: Array, rate: f32, seed: int, attention: Array, out: Array) -> None:
    for part in prange(PARTS):
        _forward_part(_balanced_nodes(part, edges.offsets), edges, h, z, rate, seed, attention, out)


@threaded_kernel
def _backward(
    edges: SortedEdges, h: Array, z: Array, rate: f32, seed: int, attention: Array, grad_out: Array, grad_h: Array
) -> Array:
    grad_z = np.zeros((PARTS, z.shape[0], z.shape[1]), f32)
    grad_agreement = np.zeros_like(attention)
    for part in prange(PARTS):
        nodes = _balanced_nodes(part, edges.source_offsets)
        _source_gradient_part(nodes, edges, h, z, rate, seed, attention, grad_out, grad_agreement, grad_h, grad_z[part])
    for part in prange(PARTS):
        _destination_gradient_part(_balanced_nodes(part, edges.offsets), edges, h, z, grad_agreement, grad_h)
    return grad_z


class _CompositionAttention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: torch.Tensor, z: torch.Tensor, edges: SortedEdges, rate: float) -> torch.Tensor:
        ctx.edges, ctx.dropout = edges, (f32(rate), draw_seed() if rate else 0)
        ctx.attention, out = np.empty(len(edges.source), f32), torch.empty(len(edges.offsets) - 1, h.shape[1])
        _forward(edges, array(h), array(z), *ctx.dropout, ctx.attention, array(out))
        ctx.save_for_backward(h, z)
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        h, z = ctx.saved_tensors
        grad_h = torch.empty(h.shape)
        grad_z = _backward(ctx.edges, array(h), array(z), *ctx.dropout, ctx.attention, array(grad_out), array(grad_h))
        return grad_h, torch.from_numpy(grad_z).sum(0), None, None


def composition_attention(
    h: torch.Tensor, z: torch.Tensor, edges: SortedEdges, scale: torch.Tensor, dropout: float = 0.0
) -> torch.Tensor:
    """The destinations are the first rows of `h`."""
    return _CompositionAttention.apply(h, z, edges._replace(scale=array(scale)[edges.order]), dropout)
