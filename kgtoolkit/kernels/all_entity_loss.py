"""Losses over every entity, with their gradients, from a sparse list of answers.

With x = scores + bias and the target y = on * [entity is an answer] + off, summed over the queries:

    binary:   sum_e softplus(x_e) - y_e x_e
    softmax:  sum_e y_e (logsumexp(x) - x_e)
"""

from typing import Any

import numpy as np
import torch
from numba import prange

from kgtoolkit.graph.triples import Ids, group_offsets
from kgtoolkit.kernels.compilation import PARTS, Array, array, inlined, part_range, threaded_kernel
from kgtoolkit.kernels.elementwise import exp_of_negative, f32, load, log1p_of_fraction, store


@inlined
def _binary_row(scores: Array, bias: Array, off: f32, gradient: Array) -> f32:
    loss = f32(0)
    for entity in range(len(bias)):
        x = load(scores, entity) + bias[entity]
        small = exp_of_negative(-abs(x))
        loss += (x if x > 0 else f32(0)) + log1p_of_fraction(small) - off * x
        gradient[entity] = (f32(1) if x > 0 else small) / (f32(1) + small) - off
    return loss


@inlined
def _softmax_row(scores: Array, bias: Array, off: f32, mass: f32, gradient: Array) -> f32:
    # Eight running maxima, since a single one does not vectorise.
    highest = np.full(8, -np.inf, f32)
    total, partition = f32(0), f32(0)
    for entity in range(len(bias)):
        gradient[entity] = load(scores, entity) + bias[entity]
        total += gradient[entity]
    whole = len(bias) // 8
    for group in range(whole):
        for lane in range(8):
            highest[lane] = max(highest[lane], gradient[8 * group + lane])
    peak = highest.max()
    for entity in range(8 * whole, len(bias)):
        peak = max(peak, gradient[entity])
    for entity in range(len(bias)):
        gradient[entity] = exp_of_negative(gradient[entity] - peak)
        partition += gradient[entity]
    for entity in range(len(bias)):
        gradient[entity] = gradient[entity] * (mass / partition) - off
    return mass * (peak + np.log(partition)) - off * total


@threaded_kernel
def _loss_and_gradient(
    scores: Array, bias: Array, offsets: Array, answers: Array, softmax: bool, on: f32, off: f32, weight: f32
) -> tuple[Array, Array]:
    """Overwrites `scores` with their gradient. Returns each query's loss, and the bias's gradient in parts."""
    losses, grad_bias = np.empty(len(scores), f32), np.zeros((PARTS, len(bias)), f32)
    for part in prange(PARTS):
        gradient, part_bias = np.empty(len(bias), f32), grad_bias[part]
        for query in part_range(part, len(scores)):
            row, known = scores[query], answers[offsets[query] : offsets[query + 1]]
            if softmax:
                loss = _softmax_row(row, bias, off, f32(on * len(known) + off * len(bias)), gradient)
            else:
                loss = _binary_row(row, bias, off, gradient)
            for entity in known:
                loss -= on * (load(row, entity) + bias[entity])
                gradient[entity] -= on
            losses[query] = loss
            for entity in range(len(bias)):
                weighted = weight * gradient[entity]
                part_bias[entity] += weighted
                store(row, entity, weighted)
    return losses, grad_bias


class _AllEntityLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: torch.Tensor, bias: torch.Tensor, *arguments: Any) -> torch.Tensor:
        losses, grad_bias = _loss_and_gradient(array(scores), array(bias), *arguments)
        ctx.gradients, ctx.constants = (scores.detach(), torch.from_numpy(grad_bias).sum(0)), len(arguments)
        return torch.tensor(losses.sum() * arguments[-1])

    @staticmethod
    def backward(ctx: Any, grad_loss: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        gradients = ctx.gradients if grad_loss == 1 else [gradient * grad_loss for gradient in ctx.gradients]
        return *gradients, *[None] * ctx.constants


def _check_indexes(scores: torch.Tensor, bias: torch.Tensor, rows: Ids, answers: Ids) -> None:
    queries, entities = scores.shape
    if bias.shape != (entities,):
        raise ValueError(f"Expected a bias for each of the {entities} entities.")
    ordered = (np.diff(rows, prepend=0, append=queries - 1) >= 0).all()
    if len(rows) != len(answers) or not ordered or ((answers < 0) | (answers >= entities)).any():
        raise ValueError(f"Expected answers within the {queries} × {entities} scores, sorted by row.")


def all_entity_loss(
    scores: torch.Tensor, bias: torch.Tensor, rows: Ids, answers: Ids, *, softmax: bool, on: float, off: float
) -> torch.Tensor:
    """The mean over queries, and for the binary loss over entities too. `rows` is sorted. It consumes `scores`."""
    _check_indexes(scores, bias, rows, answers)
    weight = 1 / (len(scores) if softmax else scores.numel())
    offsets = group_offsets(rows, len(scores))
    answers = np.ascontiguousarray(answers)
    return _AllEntityLoss.apply(scores.contiguous(), bias, offsets, answers, softmax, f32(on), f32(off), f32(weight))
