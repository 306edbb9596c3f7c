"""A sparse matrix of constants, in any order, times a table.

out[destination] += weight * rows[source]
"""

from typing import Any

import numpy as np
import torch

from kgtoolkit.kernels.compilation import Array, array, kernel


@kernel
def _accumulate(source: Array, destination: Array, weight: Array, rows: Array, out: Array) -> None:
    for entry in range(len(weight)):
        sender, receiver, factor = np.uint64(source[entry]), np.uint64(destination[entry]), weight[entry]
        for i in range(rows.shape[1]):
            out[receiver, i] += factor * rows[sender, i]


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, source: Array, destination: Array, weight: Array, size: int) -> Any:
        ctx.transposed, out = (destination, source, weight, len(rows)), torch.zeros(size, rows.shape[1])
        _accumulate(source, destination, weight, array(rows), array(out))
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return _WeightedSum.apply(grad_out, *ctx.transposed), None, None, None, None


def weighted_sum(
    rows: torch.Tensor, source: torch.Tensor, destination: torch.Tensor, weight: torch.Tensor, size: int
) -> torch.Tensor:
    """(any, dim) -> (size, dim)"""
    return _WeightedSum.apply(rows, array(source.long()), array(destination.long()), array(weight), size)
