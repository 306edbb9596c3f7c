"""All-pairs dot products in float32, through oneDNN.

    products[q, e] = sum_i queries[q, i] * entities[e, i]

torch's own float32 product goes to MKL, which on AMD processors takes up to three times as long for this shape.
"""

from typing import Any

import torch

from kgtoolkit.kernels.compilation import fits_kernels

# Below this many multiplications, oneDNN's set-up costs more than it saves.
_LEAST_WORK = 2**24


def _product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    """left @ right.T"""
    return torch.ops.mkldnn._linear_pointwise(left, right, None, "none", [], "")


class _DotProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: torch.Tensor, entities: torch.Tensor) -> torch.Tensor:
        queries, entities = queries.contiguous(), entities.contiguous()
        ctx.save_for_backward(queries, entities)
        return _product(queries, entities)

    @staticmethod
    def backward(ctx: Any, grad_out: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        (queries, entities), grad_out = ctx.saved_tensors, grad_out.contiguous()
        # oneDNN would copy a transposed left operand, which costs more than it saves.
        return _product(grad_out, entities.T), grad_out.T @ queries


def dot_products(queries: torch.Tensor, entities: torch.Tensor) -> torch.Tensor:
    worthwhile = fits_kernels(queries, entities) and len(queries) * entities.numel() >= _LEAST_WORK
    if worthwhile and torch.backends.mkldnn.enabled and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return _DotProducts.apply(queries, entities)
    return queries @ entities.T
