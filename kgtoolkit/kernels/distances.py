"""All-pairs distances, with no queries × entities × dim tensor.

    distance[q, e] = sum_i |queries[q, i] - entities[e, i]|

With `paired`, the two halves of a vector are the real and imaginary parts of complex numbers.
Entities are taken in blocks and transposed, so the inner loops run along entities and stay in the cache.
"""

from typing import Any

import numpy as np
import torch
from numba import prange

from kgtoolkit.kernels.compilation import PARTS, Array, array, inlined, part_range, threaded_kernel
from kgtoolkit.kernels.elementwise import f32

_BLOCK = 64
SMOOTHING = 1e-12  # under the root, whose slope at zero is infinite


@inlined
def _transpose_block(entities: Array, start: int, block: Array) -> int:
    width = min(_BLOCK, len(entities) - start)
    for column in range(width):
        for i in range(entities.shape[1]):
            block[i, column] = entities[start + column, i]
    return width


@inlined
def _add_absolutes(query: Array, block: Array, total: Array) -> None:
    for i in range(len(query)):
        value = query[i]
        for column in range(_BLOCK):
            total[column] += abs(value - block[i, column])


@inlined
def _add_moduli(query: Array, block: Array, total: Array) -> None:
    half = len(query) // 2
    for i in range(half):
        real, imaginary, reals, imaginaries = query[i], query[half + i], block[i], block[half + i]
        for column in range(_BLOCK):
            a, b = real - reals[column], imaginary - imaginaries[column]
            total[column] += np.sqrt(a * a + b * b + f32(SMOOTHING))


@inlined
def _absolute_slopes(query: Array, block: Array, upstream: Array, grad_query: Array, grad_block: Array) -> None:
    for i in range(len(query)):
        value, total = query[i], f32(0)
        for column in range(_BLOCK):
            other, flow = block[i, column], upstream[column]
            signed = (flow if value > other else f32(0)) - (flow if value < other else f32(0))
            grad_block[i, column] -= signed
            total += signed
        grad_query[i] += total


@inlined
def _modulus_slopes(query: Array, block: Array, upstream: Array, grad_query: Array, grad_block: Array) -> None:
    half = len(query) // 2
    for i in range(half):
        real, imaginary, reals, imaginaries = query[i], query[half + i], block[i], block[half + i]
        grad_reals, grad_imaginaries, total_real, total_imaginary = grad_block[i], grad_block[half + i], f32(0), f32(0)
        for column in range(_BLOCK):
            a, b = real - reals[column], imaginary - imaginaries[column]
            flow = upstream[column] / np.sqrt(a * a + b * b + f32(SMOOTHING))
            grad_reals[column] -= flow * a
            grad_imaginaries[column] -= flow * b
            total_real += flow * a
            total_imaginary += flow * b
        grad_query[i] += total_real
        grad_query[half + i] += total_imaginary


@threaded_kernel
def _forward(queries: Array, entities: Array, paired: bool, out: Array) -> None:
    dim = queries.shape[1]
    for part in prange(PARTS):
        block, total = np.zeros((dim, _BLOCK), f32), np.empty(_BLOCK, f32)
        for index in part_range(part, -(-len(entities) // _BLOCK)):
            width = _transpose_block(entities, index * _BLOCK, block)
            for row in range(len(queries)):
                for column in range(_BLOCK):
                    total[column] = 0
                if paired:
                    _add_moduli(queries[row], block, total)
                else:
                    _add_absolutes(queries[row], block, total)
                for column in range(width):
                    out[row, index * _BLOCK + column] = total[column]


@threaded_kernel
def _backward(queries: Array, entities: Array, paired: bool, grad_out: Array, grad_entities: Array) -> Array:
    dim = queries.shape[1]
    grad_queries = np.zeros((PARTS, len(queries), dim), f32)
    for part in prange(PARTS):
        block, upstream = np.zeros((dim, _BLOCK), f32), np.empty(_BLOCK, f32)
        for index in part_range(part, -(-len(entities) // _BLOCK)):
            width = _transpose_block(entities, index * _BLOCK, block)
            grad_block = np.zeros((dim, _BLOCK), f32)
            for row in range(len(queries)):
                for column in range(_BLOCK):
                    upstream[column] = grad_out[row, index * _BLOCK + column] if column < width else f32(0)
                if paired:
                    _modulus_slopes(queries[row], block, upstream, grad_queries[part, row], grad_block)
                else:
                    _absolute_slopes(queries[row], block, upstream, grad_queries[part, row], grad_block)
            for column in range(width):
                for i in range(dim):
                    grad_entities[index * _BLOCK + column, i] = grad_block[i, column]
    return grad_queries


class _Distances(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: torch.Tensor, entities: torch.Tensor, paired: bool) -> torch.Tensor:
        ctx.save_for_backward(queries, entities)
        ctx.paired, out = paired, torch.empty(len(queries), len(entities))
        _forward(array(queries), array(entities), paired, array(out))
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        queries, entities = ctx.saved_tensors
        grad_entities = torch.empty(entities.shape)
        grad_queries = _backward(array(queries), array(entities), ctx.paired, array(grad_out), array(grad_entities))
        return torch.from_numpy(grad_queries).sum(0), grad_entities, None


def distances(queries: torch.Tensor, entities: torch.Tensor, paired: bool = False) -> torch.Tensor:
    return _Distances.apply(queries, entities, paired)
