"""The small network that turns path evidence and entity profiles into a score."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from kgtoolkit.kernels.rule_evidence import (
    BEST,
    BEST_BALANCED,
    BEST_SUPPORT,
    EVIDENCE_COLUMNS,
    HEAD_SIDE,
    SIDE_BEST,
    TAIL_SIDE,
)
from kgtoolkit.sampling.path_features import PROFILE_COLUMNS

_AFFINITY_DIM = 8
_RANGE, _COMPRESSION = 1000.0, 0.3


class End(NamedTuple):
    """What one end of a triple brings to its score."""

    bias: torch.Tensor
    affinity: torch.Tensor
    context: torch.Tensor
    trust: torch.Tensor


class PathRanker(nn.Module):
    """score = baseline(head, tail) + [any rule fires] × bonus(head, tail, evidence), in log-odds.

    The baseline needs no path, and costs one small product for each entity. Both terms treat the two ends alike, so a
    triple has one score from whichever end it is asked. `hints` are other models' scores for the triple.
    """

    scale: torch.Tensor

    def __init__(self, num_relations: int, dim: int = 48, hints: int = 0) -> None:
        super().__init__()
        self.widths = [1, _AFFINITY_DIM, dim]
        self.relations = nn.Parameter(torch.zeros(2 * num_relations, dim))
        self.profile = nn.Linear(PROFILE_COLUMNS, dim)
        self.tower = nn.Sequential(nn.ReLU(), nn.Linear(dim, sum(self.widths)))
        self.evidence = nn.Linear(EVIDENCE_COLUMNS, dim, bias=False)
        self.strong_evidence = nn.Linear(EVIDENCE_COLUMNS, dim, bias=False)
        nn.init.zeros_(self.strong_evidence.weight)
        self.pair = nn.Sequential(
            nn.ReLU(inplace=True), nn.Linear(dim, dim // 2), nn.ReLU(inplace=True), nn.Linear(dim // 2, 1)
        )
        self.direct = nn.Parameter(torch.zeros(EVIDENCE_COLUMNS))
        # Untrained, it ranks by the best confidences, and by how often an entity has the relation.
        self.direct.data[[BEST, BEST_BALANCED, HEAD_SIDE + SIDE_BEST, TAIL_SIDE + SIDE_BEST]] = 1
        self.popularity = nn.Parameter(torch.ones(()))
        self.tower.get_parameter("1.bias").data[0] = -5
        # At zero, so that a ranker starts out as it was without hints.
        self.hint_context, self.hint_trust = (
            nn.Parameter(torch.zeros(hints, dim)),
            nn.Parameter(torch.zeros(dim, hints)),
        )
        self.hint_weight = nn.Parameter(torch.zeros(hints))
        # Estimates matter down to about a thousandth, and counts down to one.
        scale = torch.full((EVIDENCE_COLUMNS,), _RANGE)
        scale[:BEST], scale[BEST_SUPPORT] = 1, 10
        self.register_buffer("scale", scale, persistent=False)

    def end(self, profiles: torch.Tensor, relations: torch.Tensor) -> End:
        """Profiles (..., columns), and the directed relations that lead from those entities; they broadcast."""
        hidden = self.profile(profiles) + nn.functional.embedding(relations, self.relations)
        bias, affinity, context = self.tower(hidden).split(self.widths, -1)
        trust = hidden.relu() @ self.hint_trust / 8 + self.hint_weight if len(self.hint_weight) else hidden[..., :0]
        return End(bias[..., 0] + self.popularity * profiles[..., 0], affinity, context, trust)

    def baseline(self, one: End, other: End, hints: torch.Tensor) -> torch.Tensor:
        trusted = ((one.trust + other.trust) * hints).sum(-1)
        return one.bias + other.bias + (one.affinity * other.affinity).sum(-1) + trusted

    def baseline_of_all(
        self, one: End, others: End, kind_of: torch.Tensor, hints: torch.Tensor, out: torch.Tensor
    ) -> None:
        """Against every entity, whose row of `others` is `kind_of[entity]`. Hints are (hints, ones, entities)."""
        by_kind = torch.addmm(others.bias, one.affinity, others.affinity.T).add_(one.bias[:, None])
        torch.gather(by_kind, 1, kind_of.expand_as(out), out=out)
        for hint, own, theirs in zip(hints, one.trust.T, others.trust.T, strict=True):
            out.addcmul_(own[:, None] + theirs[kind_of], hint)

    def compress(self, evidence: np.ndarray) -> torch.Tensor:
        """Evidence on the logarithmic scale that `bonus` reads. It is overwritten."""
        return torch.from_numpy(evidence).mul_(self.scale).add_(1).log_().mul_(_COMPRESSION)

    def bonus(self, context: torch.Tensor, evidence: torch.Tensor, hints: torch.Tensor) -> torch.Tensor:
        """`context` is the sum of the two ends'."""
        # The logarithm hardly tells a confidence of 0.5 from 0.9, so the square root of each, up to 1, is read too.
        roots = evidence.clamp(max=_COMPRESSION * math.log(_RANGE)).mul_(0.5 / _COMPRESSION).exp_().mul_(0.1)
        hidden = self.evidence(evidence).add_(self.strong_evidence(roots)).add_(context)
        if len(self.hint_weight):
            hidden = hidden + hints @ self.hint_context
        return self.pair(hidden)[..., 0] + evidence @ self.direct
