"""HoGRN's high-order reasoning among relations."""

import torch
from torch import nn
from torch.nn import functional


def _mlp(size: int, hidden: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(size, hidden), nn.GELU(), nn.Linear(hidden, size))


class RelationReasoning(nn.Module):
    """Inter- and intra-relation learning, with stochastic masking: equations 13 and 14 of HoGRN.

        Z' = Z + (GELU(mask(Z)ᵀ W1) W2)ᵀ
        out = Z' + GELU(Z' W3) W4

    As in the authors' code, each MLP has biases and reads its input through a parameter-free layer norm.

    Shapes:
        (num_rows, dim) -> (num_rows, dim)
    """

    def __init__(
        self, num_rows: int, dim: int, hidden: int = 200, mask_ratio: float = 0.0, channel_dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.inter, self.intra = _mlp(num_rows, hidden), _mlp(dim, hidden)
        self.mask_ratio, self.channel_dropout = mask_ratio, channel_dropout

    def forward(self, relations: torch.Tensor) -> torch.Tensor:
        visible = functional.layer_norm(relations, relations.shape[1:])
        if self.training and self.mask_ratio:
            visible = visible * (torch.rand_like(visible[:, :1]) >= self.mask_ratio)
        relations = relations + self.inter(visible.T).T
        channels = functional.layer_norm(relations, relations.shape[1:])
        return relations + self.intra(functional.dropout(channels, self.channel_dropout, self.training))
