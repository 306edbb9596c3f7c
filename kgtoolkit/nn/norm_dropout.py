"""What follows each layer of an encoder."""

import torch
from torch import nn
from torch.nn import functional

from kgtoolkit.kernels.compilation import fits_kernels
from kgtoolkit.kernels.norm_dropout import norm_dropout


class NormDropout(nn.BatchNorm1d):
    """Batch norm over a table's rows, then dropout.

    The first batch sets the running statistics. An untrained encoder's variance is so far below torch's starting
    value of 1 that evaluation would otherwise see next to nothing for a hundred steps.

    Shapes:
        (rows, dim) -> (rows, dim)
    """

    def __init__(self, dim: int, dropout: float = 0.0, fused: bool = True) -> None:
        super().__init__(dim)
        self.dropout, self.fused = dropout, fused

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        self.momentum = 0.1 if self.num_batches_tracked else 1.0
        if self.training and self.fused and fits_kernels(input) and input.shape[1:] == (self.num_features,):
            return norm_dropout(input, self, self.dropout)
        return functional.dropout(super().forward(input), self.dropout, self.training)
