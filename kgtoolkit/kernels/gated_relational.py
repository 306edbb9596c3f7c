"""GraIL's gated R-GCN messages in one pass over the edges, with no edges × dim tensor.

    hidden = relu(as_source[source] + as_destination[destination] + by_relation[relation] + by_target[target])
    gate = sigmoid(hidden · gate_weight + gate_bias)
    out[destination] = own[destination] + Σ scale * gate * Σ_b coefficients[relation, b] * by_basis[source, b]

A row of `projected` is [own, by_basis..., as_source, as_destination]: all that is linear in one node's state.
Nodes with the same state may share a row. With no `gate_weight`, every gate is 1.
"""

from typing import Any, NamedTuple

import numpy as np
import torch

from kgtoolkit.kernels.compilation import Array, array, inlined, kernel
from kgtoolkit.kernels.elementwise import f32, sigmoid

u64 = np.uint64  # numba checks a signed index for being negative, which keeps a loop from vectorising


class GatedEdges(NamedTuple):
    source: Array
    destination: Array
    relation: Array
    target: Array
    scale: Array
    row_of: Array  # for each node, its row of `projected`


class _Terms(NamedTuple):
    projected: Array
    coefficients: Array
    by_relation: Array
    by_target: Array
    gate_weight: Array
    gate_bias: Array


@inlined
def _ends(edges: GatedEdges, edge: int) -> tuple[u64, u64, u64, u64]:
    """The rows of the two ends in `projected`, the relation and the target."""
    source, destination = edges.row_of[u64(edges.source[edge])], edges.row_of[u64(edges.destination[edge])]
    return u64(source), u64(destination), u64(edges.relation[edge]), u64(edges.target[edge])


@kernel
def _forward(edges: GatedEdges, terms: _Terms, gates: Array, out: Array) -> None:
    projected, coefficients, by_relation, by_target, gate_weight, gate_bias = terms
    dim, bases, width = u64(out.shape[1]), coefficients.shape[1], u64(len(gate_weight))
    as_source = u64(bases + 1) * dim
    as_destination = as_source + width
    for node in range(len(out)):
        row = u64(edges.row_of[node])
        for i in range(dim):
            out[node, i] = projected[row, i]
    for edge in range(len(gates)):
        source, destination, relation, target = _ends(edges, edge)
        logit = gate_bias[0]
        if edges.scale[edge] != 0:
            for i in range(width):
                ends = projected[source, as_source + i] + projected[destination, as_destination + i]
                logit += max(ends + by_relation[relation, i] + by_target[target, i], f32(0)) * gate_weight[i]
        gates[edge] = logit
    for edge in range(len(gates)):
        gates[edge] = sigmoid(gates[edge]) if width else f32(1)
    for edge in range(len(gates)):
        if edges.scale[edge] == 0:
            continue
        source, _, relation, _ = _ends(edges, edge)
        receiver = u64(edges.destination[edge])
        for basis in range(bases):
            weight, start = edges.scale[edge] * gates[edge] * coefficients[relation, basis], u64(basis + 1) * dim
            for i in range(dim):
                out[receiver, i] += weight * projected[source, start + i]


@kernel
def _backward(edges: GatedEdges, terms: _Terms, gates: Array, grad_out: Array, grads: _Terms) -> None:
    projected, coefficients, by_relation, by_target, gate_weight, _ = terms
    grad_projected, grad_coefficients, grad_by_relation, grad_by_target, grad_gate_weight, grad_gate_bias = grads
    dim, bases, width = u64(grad_out.shape[1]), coefficients.shape[1], u64(len(gate_weight))
    as_source = u64(bases + 1) * dim
    as_destination = as_source + width
    grad_hidden = np.empty(len(gate_weight), f32)
    for node in range(len(grad_out)):
        row = u64(edges.row_of[node])
        for i in range(dim):
            grad_projected[row, i] += grad_out[node, i]
    for edge in range(len(gates)):
        if edges.scale[edge] == 0:
            continue
        source, destination, relation, target = _ends(edges, edge)
        receiver, weight, grad_weight = u64(edges.destination[edge]), edges.scale[edge] * gates[edge], f32(0)
        for basis in range(bases):
            share, start, agreement = weight * coefficients[relation, basis], u64(basis + 1) * dim, f32(0)
            for i in range(dim):
                agreement += grad_out[receiver, i] * projected[source, start + i]
                grad_projected[source, start + i] += share * grad_out[receiver, i]
            grad_coefficients[relation, basis] += weight * agreement
            grad_weight += coefficients[relation, basis] * agreement
        grad_logit = grad_weight * weight * (f32(1) - gates[edge])
        grad_gate_bias[0] += grad_logit
        for i in range(width):
            ends = projected[source, as_source + i] + projected[destination, as_destination + i]
            hidden = ends + by_relation[relation, i] + by_target[target, i]
            through = grad_logit if hidden > 0 else f32(0)
            grad_gate_weight[i] += through * hidden
            grad_hidden[i] = through * gate_weight[i]
        # Loops that write to one array twice do not vectorise.
        for i in range(width):
            grad_projected[source, as_source + i] += grad_hidden[i]
            grad_by_relation[relation, i] += grad_hidden[i]
        for i in range(width):
            grad_projected[destination, as_destination + i] += grad_hidden[i]
            grad_by_target[target, i] += grad_hidden[i]


class _GatedRelational(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: GatedEdges, dim: int, *terms: torch.Tensor) -> torch.Tensor:
        ctx.edges, ctx.gates, out = edges, np.empty(len(edges.source), f32), torch.empty(len(edges.row_of), dim)
        ctx.terms = _Terms(*map(array, terms))
        _forward(edges, ctx.terms, ctx.gates, out.numpy())
        ctx.save_for_backward(*terms)
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        grads = [torch.zeros(term.shape) for term in ctx.saved_tensors]
        _backward(ctx.edges, ctx.terms, ctx.gates, array(grad_out), _Terms(*(grad.numpy() for grad in grads)))
        return None, None, *grads


def gated_relational(
    edges: GatedEdges,
    projected: torch.Tensor,
    coefficients: torch.Tensor,
    by_relation: torch.Tensor,
    by_target: torch.Tensor,
    gate_weight: torch.Tensor,
    gate_bias: torch.Tensor,
) -> torch.Tensor:
    dim = (projected.shape[1] - 2 * len(gate_weight)) // (coefficients.shape[1] + 1)
    return _GatedRelational.apply(edges, dim, projected, coefficients, by_relation, by_target, gate_weight, gate_bias)
