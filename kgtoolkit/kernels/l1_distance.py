"""All-pairs L1 distance, with no queries × entities × dim tensor.

    distance[q, e] = sum_i |queries[q, i] - entities[e, i]|

Entities are taken in blocks and transposed, so the inner loops run along entities and stay in the cache.
"""

from typing import Any

import numpy as np
import torch
from numba import prange

from kgtoolkit.kernels.compilation import PARTS, Array, array, inlined, part_range, threaded_kernel
from kgtoolkit.kernels.elementwise import f32

_BLOCK = 64


@inlined
def _transpose_block(entities: Array, start: int, block: Array) -> int:
    width = min(_BLOCK, len(entities) - start)
    for column in range(width):
        for i in range(entities.shape[1]):
            block[i, column] = entities[start + column, i]
    return width


@threaded_kernel
def _forward(queries: Array, entities: Array, out: Array) -> None:
    dim = queries.shape[1]
    for part in prange(PARTS):
        block, total = np.zeros((dim, _BLOCK), f32), np.empty(_BLOCK, f32)
        for index in part_range(part, -(-len(entities) // _BLOCK)):
            width = _transpose_block(entities, index * _BLOCK, block)
            for row in range(len(queries)):
                for column in range(_BLOCK):
                    total[column] = 0
                for i in range(dim):
                    value = queries[row, i]
                    for column in range(_BLOCK):
                        total[column] += abs(value - block[i, column])
                for column in range(width):
                    out[row, index * _BLOCK + column] = total[column]


@threaded_kernel
def _backward(queries: Array, entities: Array, grad_out: Array, grad_entities: Array) -> Array:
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
                for i in range(dim):
                    value, total = queries[row, i], f32(0)
                    for column in range(_BLOCK):
                        other, flow = block[i, column], upstream[column]
                        signed = (flow if value > other else f32(0)) - (flow if value < other else f32(0))
                        grad_block[i, column] -= signed
                        total += signed
                    grad_queries[part, row, i] += total
            for column in range(width):
                for i in range(dim):
                    grad_entities[index * _BLOCK + column, i] = grad_block[i, column]
    return grad_queries


class _L1Distance(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: torch.Tensor, entities: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(queries, entities)
        out = torch.empty(len(queries), len(entities))
        _forward(array(queries), array(entities), array(out))
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        queries, entities = ctx.saved_tensors
        grad_entities = torch.empty(entities.shape)
        grad_queries = _backward(array(queries), array(entities), array(grad_out), array(grad_entities))
        return torch.from_numpy(grad_queries).sum(0), grad_entities


def l1_distance(queries: torch.Tensor, entities: torch.Tensor) -> torch.Tensor:
    return _L1Distance.apply(queries, entities)
