"""Scoring functions. Each turns an entity and a relation into a query vector, and compares that with entities."""

import math

import torch
from torch import nn

from kgtoolkit.kernels.compilation import fits_kernels
from kgtoolkit.kernels.dot_products import dot_products
from kgtoolkit.kernels.l1_distance import l1_distance


class Decoder(nn.Module):
    """A dot product with `query(entity, relation)`, unless a subclass compares in another way."""

    has_entity_bias = True

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        """(queries, dim) and (queries, dim) -> (queries, dim)"""
        raise NotImplementedError

    def compare(self, queries: torch.Tensor, entities: torch.Tensor) -> torch.Tensor:
        """Row by row: (n, dim) and (n, dim) -> (n,)"""
        return (queries * entities).sum(1)

    def compare_all(self, queries: torch.Tensor, entities: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """Every pair: (queries, dim) and (entities, dim) -> (queries, entities), as `dtype` where that is faster."""
        return dot_products(queries.to(dtype), entities.to(dtype))


class DistMult(Decoder):
    """hᵀ diag(r) t: equation 17 of HoGRN."""

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        return entity * relation


class ComplEx(Decoder):
    """Re <h, r, conj(t)> (Trouillon et al. 2016). A vector holds the real parts, then the imaginary ones."""

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        (a, b), (c, d) = entity.chunk(2, 1), relation.chunk(2, 1)
        return torch.cat([a * c - b * d, a * d + b * c], 1)


class TransE(Decoder):
    """margin − |h + r − t|₁: equation 16 of HoGRN."""

    has_entity_bias = False
    margin: torch.Tensor

    def __init__(self, margin: float = 40.0, fused: bool = True) -> None:
        super().__init__()
        self.register_buffer("margin", torch.tensor(margin))
        self.fused = fused

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        return entity + relation

    def compare(self, queries: torch.Tensor, entities: torch.Tensor) -> torch.Tensor:
        return self.margin - (queries - entities).abs().sum(1)

    def compare_all(self, queries: torch.Tensor, entities: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        if self.fused and fits_kernels(queries, entities):
            return self.margin - l1_distance(queries, entities)
        return self.margin - torch.cdist(queries, entities, p=1)


class ConvE(Decoder):
    """A convolution over the two vectors, interleaved into an image: equation 18 of HoGRN."""

    def __init__(
        self, dim: int, filters: int = 32, kernel_size: int = 3, feature_dropout: float = 0.3, dropout: float = 0.3
    ) -> None:
        super().__init__()
        width = max(side for side in range(1, math.isqrt(2 * dim) + 1) if 2 * dim % side == 0)
        self.image = 2 * dim // width, width
        window = min(kernel_size, self.image[0]), min(kernel_size, width)
        features = filters * (self.image[0] - window[0] + 1) * (width - window[1] + 1)
        self.network = nn.Sequential(
            nn.BatchNorm2d(1),
            nn.Conv2d(1, filters, window, bias=False),
            nn.BatchNorm2d(filters),
            nn.ReLU(inplace=True),
            nn.Dropout(feature_dropout),
            nn.Flatten(),
            nn.Linear(features, dim),
            nn.Dropout(dropout),
            nn.BatchNorm1d(dim),
            nn.ReLU(),
        )

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        return self.network(torch.stack([entity, relation], 2).view(-1, 1, *self.image))
