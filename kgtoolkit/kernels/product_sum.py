"""Messages that are a product of two rows, summed with no edges × dim tensor.

    out[slot] += scale * h[source] * z[relation]

The three tables play the same part, so each gradient is the same sum with the parts exchanged.
"""

from typing import Any

import numpy as np
import torch

from kgtoolkit.kernels.compilation import Array, array, kernel


@kernel
def _accumulate(scale: Array, left: Array, lefts: Array, right: Array, rights: Array, out: Array, slots: Array) -> None:
    for edge in range(len(scale)):
        a, b, slot, factor = np.uint64(lefts[edge]), np.uint64(rights[edge]), np.uint64(slots[edge]), scale[edge]
        if factor != 0:
            for i in range(out.shape[1]):
                out[slot, i] += factor * left[a, i] * right[b, i]


class _ProductSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: torch.Tensor, z: torch.Tensor, edges: tuple[Array, ...], size: int) -> torch.Tensor:
        ctx.edges, (scale, source, relation, slot), out = edges, edges, torch.zeros(size, h.shape[1])
        ctx.save_for_backward(h, z)
        _accumulate(scale, array(h), source, array(z), relation, array(out), slot)
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (h, z), (scale, source, relation, slot) = ctx.saved_tensors, ctx.edges
        grad_h = _ProductSum.apply(grad_out, z, (scale, slot, relation, source), len(h))
        return grad_h, _ProductSum.apply(grad_out, h, (scale, slot, source, relation), len(z)), None, None


def product_sum(h: torch.Tensor, z: torch.Tensor, edges: tuple[torch.Tensor, ...], size: int) -> torch.Tensor:
    """`edges` is (scale, source, relation, slot). (any, dim) and (any, dim) -> (size, dim)"""
    return _ProductSum.apply(h, z, tuple(map(array, edges)), size)
