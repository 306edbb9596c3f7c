"""Ways to combine an entity's vector with a relation's, row by row (Vashishth et al. 2020)."""

from collections.abc import Callable
from typing import Literal, TypeAlias

import torch

Composition: TypeAlias = Literal["multiply", "subtract", "correlate"]


def circular_correlation(entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
    """out[k] = sum_i entity[i] * relation[(i + k) mod dim]"""
    if not len(entity):  # which MKL's transform refuses
        return entity * relation
    return torch.fft.irfft(torch.fft.rfft(entity).conj() * torch.fft.rfft(relation), entity.shape[-1])


COMPOSITIONS: dict[Composition, Callable[[torch.Tensor, torch.Tensor], torch.Tensor]] = {
    "multiply": torch.mul,
    "subtract": torch.sub,
    "correlate": circular_correlation,
}


def start_near_neutral(composition: Composition, *tables: torch.Tensor) -> None:
    """Fills relation tables with vectors that let an entity's pass almost whole. Correlation still mirrors it."""
    for table in tables:
        table.normal_(0, 0.3 if composition == "multiply" else 0.3 * table.shape[1] ** -0.5)
        table[:, : {"multiply": None, "subtract": 0, "correlate": 1}[composition]] += 1
