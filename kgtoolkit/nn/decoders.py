"""Scoring functions. Each turns an entity and a relation into a query vector, and compares that with entities."""

import math

import torch
from torch import nn

from kgtoolkit.kernels.compilation import fits_kernels
from kgtoolkit.kernels.distances import SMOOTHING, distances
from kgtoolkit.kernels.dot_products import dot_products


class Decoder(nn.Module):
    """`scale` times the dot product with `query(entity, relation)`, unless a subclass compares in another way."""

    has_entity_bias = True
    scale = 1.0

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        """(queries, dim) and (queries, dim) -> (queries, dim)"""
        raise NotImplementedError

    def compare(self, queries: torch.Tensor, entities: torch.Tensor) -> torch.Tensor:
        """Row by row: (n, dim) and (n, dim) -> (n,)"""
        return self.scale * (queries * entities).sum(-1)

    def compare_all(self, queries: torch.Tensor, entities: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        """Every pair: (queries, dim) and (entities, dim) -> (queries, entities), as `dtype` where that is faster."""
        return dot_products((self.scale * queries).to(dtype), entities.to(dtype))


class DistMult(Decoder):
    """hᵀ diag(r) t: equation 17 of HoGRN."""

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        return entity * relation


def _complex_product(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    (a, b), (c, d) = left.chunk(2, 1), right.chunk(2, 1)
    return torch.cat([a * c - b * d, a * d + b * c], 1)


def _moduli(vectors: torch.Tensor) -> torch.Tensor:
    return (vectors.square().unflatten(-1, (2, -1)).sum(-2) + SMOOTHING).sqrt()


class ComplEx(Decoder):
    """Re <h, r, conj(t)> (Trouillon et al. 2016). A vector holds the real parts, then the imaginary ones."""

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        return _complex_product(entity, relation)


class TransE(Decoder):
    """margin − |h + r − t|₁: equation 16 of HoGRN."""

    has_entity_bias = False
    margin: torch.Tensor

    def __init__(self, margin: float = 40.0, fused: bool = True) -> None:
        super().__init__()
        self.register_buffer("margin", torch.tensor(margin))
        self.fused = fused

    @staticmethod
    def inverse(relations: torch.Tensor) -> torch.Tensor:
        """The vectors that undo these."""
        return -relations

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        return entity + relation

    def compare(self, queries: torch.Tensor, entities: torch.Tensor) -> torch.Tensor:
        return self.margin - self.scale * (queries - entities).abs().sum(-1)

    def compare_all(self, queries: torch.Tensor, entities: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        if self.fused and fits_kernels(queries, entities):
            return self.margin.sub(distances(queries, entities), alpha=self.scale)
        return self.margin.sub(torch.cdist(queries, entities, p=1), alpha=self.scale)


class RotatE(TransE):
    """margin − Σ |h r − t|, over complex numbers with |r| = 1 (Sun et al. 2019), held as ComplEx holds them."""

    _DIFFERENCES_AT_ONCE = 2**24

    @staticmethod
    def inverse(relations: torch.Tensor) -> torch.Tensor:
        real, imaginary = relations.chunk(2, 1)
        return torch.cat([real, -imaginary], 1)

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        return _complex_product(entity, relation / _moduli(relation).repeat(1, 2))

    def compare(self, queries: torch.Tensor, entities: torch.Tensor) -> torch.Tensor:
        return self.margin - self.scale * _moduli(queries - entities).sum(-1)

    def compare_all(self, queries: torch.Tensor, entities: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        if self.fused and fits_kernels(queries, entities):
            return self.margin.sub(distances(queries, entities, paired=True), alpha=self.scale)
        parts = queries.split(max(1, self._DIFFERENCES_AT_ONCE // entities.numel()))
        return torch.cat([self.compare(part[:, None], entities) for part in parts])


class TuckER(Decoder):
    """A shared core tensor, multiplied by h, r and t (Balažević et al. 2019).

    A linear map takes the relation to `core_dim` numbers, so that TuckER can follow any encoder.
    """

    def __init__(self, dim: int, core_dim: int = 32, dropout: float = 0.3) -> None:
        super().__init__()
        self.shrink = nn.Linear(dim, core_dim)
        self.core = nn.Parameter(torch.randn(dim, core_dim * dim) / math.sqrt(dim))
        self.before, self.after = nn.BatchNorm1d(dim), nn.Sequential(nn.BatchNorm1d(dim), nn.Dropout(dropout))

    def query(self, entity: torch.Tensor, relation: torch.Tensor) -> torch.Tensor:
        pairs = self.shrink(relation)[:, :, None] @ self.before(entity)[:, None]
        return self.after(dot_products(pairs.flatten(1), self.core))
