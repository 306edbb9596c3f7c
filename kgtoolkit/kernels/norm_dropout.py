"""Batch norm, then dropout, in two passes over the table each way.

out = keep * (weight * (x - mean) / sqrt(variance + eps) + bias)
"""

from typing import Any

import numpy as np
import torch
from numba import prange

from kgtoolkit.kernels.compilation import PARTS, Array, array, part_range, threaded_kernel
from kgtoolkit.kernels.elementwise import draw_seed, dropout_factor, f32


@threaded_kernel
def _moments(x: Array, origin: Array) -> Array:
    """Sums of x and of its square, measured from `origin` so that a large mean costs no precision."""
    sums = np.zeros((PARTS, 2, x.shape[1]), f32)
    for part in prange(PARTS):
        first, second = sums[part, 0], sums[part, 1]
        for row in part_range(part, len(x)):
            for i in range(x.shape[1]):
                shifted = x[row, i] - origin[i]
                first[i] += shifted
                second[i] += shifted * shifted
    return sums


@threaded_kernel
def _normalise(x: Array, gain: Array, shift: Array, rate: f32, seed: int, out: Array) -> None:
    dim = x.shape[1]
    for part in prange(PARTS):
        for row in part_range(part, len(x)):
            for i in range(dim):
                out[row, i] = (x[row, i] * gain[i] + shift[i]) * dropout_factor(seed, row * dim + i, rate)


@threaded_kernel
def _gradient_sums(x: Array, mean: Array, grad_out: Array, rate: f32, seed: int) -> Array:
    dim = x.shape[1]
    sums = np.zeros((PARTS, 2, dim), f32)
    for part in prange(PARTS):
        plain, centred = sums[part, 0], sums[part, 1]
        for row in part_range(part, len(x)):
            for i in range(dim):
                kept = grad_out[row, i] * dropout_factor(seed, row * dim + i, rate)
                plain[i] += kept
                centred[i] += kept * (x[row, i] - mean[i])
    return sums


@threaded_kernel
def _input_gradient(
    x: Array, grad_out: Array, gain: Array, slope: Array, shift: Array, rate: f32, seed: int, grad_x: Array
) -> None:
    dim = x.shape[1]
    for part in prange(PARTS):
        for row in part_range(part, len(x)):
            for i in range(dim):
                kept = grad_out[row, i] * dropout_factor(seed, row * dim + i, rate)
                grad_x[row, i] = kept * gain[i] + x[row, i] * slope[i] + shift[i]


class _NormDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, norm: Any, rate: float) -> Any:
        table, rows = array(x), len(x)
        offset, square = _moments(table, table[0]).sum(0) / f32(rows)
        mean, variance = table[0] + offset, np.maximum(square - offset * offset, 0)
        norm.running_mean.lerp_(torch.from_numpy(mean), norm.momentum)
        norm.running_var.lerp_(torch.from_numpy(variance * f32(rows / max(rows - 1, 1))), norm.momentum)
        norm.num_batches_tracked += 1
        inverse_deviation = 1 / np.sqrt(variance + f32(norm.eps))
        gain = array(weight) * inverse_deviation
        ctx.statistics, ctx.dropout = (mean, inverse_deviation, gain), (f32(rate), draw_seed())
        ctx.save_for_backward(x)
        out = torch.empty(x.shape)
        _normalise(table, gain, array(bias) - mean * gain, *ctx.dropout, array(out))
        return out

    @staticmethod
    def backward(ctx: Any, grad_out: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        table, upstream = array(ctx.saved_tensors[0]), array(grad_out)
        mean, inverse_deviation, gain = ctx.statistics
        grad_bias, centred = _gradient_sums(table, mean, upstream, *ctx.dropout).sum(0)
        grad_weight = centred * inverse_deviation
        slope = -gain * inverse_deviation * grad_weight / f32(len(table))
        shift = -gain * grad_bias / f32(len(table)) - slope * mean
        grad_x = torch.empty(table.shape)
        _input_gradient(table, upstream, gain, slope, shift, *ctx.dropout, array(grad_x))
        return grad_x, torch.from_numpy(grad_weight), torch.from_numpy(grad_bias), None, None


def norm_dropout(x: torch.Tensor, norm: torch.nn.BatchNorm1d, rate: float) -> torch.Tensor:
    """`dropout(norm(x), rate)` in training mode. It updates the norm's running statistics."""
    return _NormDropout.apply(x, norm.weight, norm.bias, norm, rate)
