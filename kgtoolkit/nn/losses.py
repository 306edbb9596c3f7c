"""Training losses."""

from typing import Literal, TypeAlias

import torch
from torch.nn import functional

from kgtoolkit.graph import Ids
from kgtoolkit.kernels.all_entity_loss import all_entity_loss

LossKind: TypeAlias = Literal["binary", "softmax"]


def one_against_all_loss(
    scores: torch.Tensor,
    bias: torch.Tensor,
    rows: Ids,
    answers: Ids,
    kind: LossKind = "binary",
    smoothing: float = 0.0,
    fused: bool = True,
) -> torch.Tensor:
    """Cross-entropy of `scores + bias` (queries, entities) against the answers `(rows[i], answers[i])`.

    "binary" is equation 19 of HoGRN, with the authors' smoothed target (1 - smoothing) y + 1 / N.
    No label matrix is built. The fused kernel overwrites `scores`.
    """
    softmax, num_entities = kind == "softmax", scores.shape[1]
    on, off = 1 - smoothing, (smoothing if softmax else float(smoothing > 0)) / num_entities
    if fused and scores.is_cpu and scores.dtype in (torch.float32, torch.bfloat16):
        return all_entity_loss(scores, bias, rows, answers, softmax=softmax, on=on, off=off)
    logits = scores + bias
    if softmax:
        logits = logits.log_softmax(1)
    rewarded = on * logits[rows, answers].sum() + off * logits.sum()
    return -rewarded / len(logits) if softmax else (functional.softplus(logits).sum() - rewarded) / logits.numel()


def relational_contrastive_loss(relations: torch.Tensor, temperature: float = 1.0) -> torch.Tensor:
    """InfoNCE that keeps relation vectors apart: equation 15 of HoGRN."""
    unit = functional.normalize(relations, dim=1)
    return -(unit @ unit.T / temperature).log_softmax(1).diagonal().sum()


def hinge_loss(positive: torch.Tensor, negative: torch.Tensor, margin: float) -> torch.Tensor:
    """Summed over the pairs, as in MINES and GraIL. Shapes: (facts,) and (negatives for each, facts)."""
    return functional.relu(margin - positive + negative).mean(0).sum()
