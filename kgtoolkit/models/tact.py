"""TACT: an R-GCN over the subgraph, beside the correlations of the relations that meet the triple."""

import math

import torch
from torch import nn
from torch.nn import functional

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.models.settings import Count, Depth, Fraction, Size, Weight
from kgtoolkit.models.subgraph import SubgraphModel, SubgraphSettings
from kgtoolkit.nn import GatedRelationalConv, SubgraphReadout, UndirectedConv
from kgtoolkit.nn.relation_correlation import RelationCorrelation
from kgtoolkit.sampling.subgraphs import SubgraphKind


class TACTSettings(SubgraphSettings, frozen=True, kw_only=True):
    epochs: Count = 10
    weight_decay: Weight = 5e-4
    hops: Depth = 2
    bases: Size = 4
    edge_dropout: Fraction = 0.5
    intercommunication: bool = False
    fused: bool = True


class TACT(SubgraphModel):
    """The first half of training learns the relations' vectors, and the second their correlations."""

    settings_type = TACTSettings
    correlated: torch.Tensor  # whether the second half has begun

    def __init__(
        self,
        num_relations: int,
        *,
        dim: int = 32,
        bases: int = 4,
        edge_dropout: float = 0.5,
        intercommunication: bool = False,
        fused: bool = True,
        subgraph: SubgraphKind = "enclosing",
        hops: int = 2,
        **limits: int,
    ) -> None:
        super().__init__(num_relations, subgraph, hops, **limits)
        self.first, self.second = (
            GatedRelationalConv(in_dim, dim, num_relations, bases, 0, edge_dropout, fused)
            for in_dim in (self.label_dim, dim)
        )
        self.between = UndirectedConv(dim, dim, fused) if intercommunication else None
        self.relations = nn.Parameter(torch.randn(num_relations, dim))
        self.correlation, self.join = RelationCorrelation(num_relations, dim), nn.Linear(2 * dim, dim)
        self.readout = SubgraphReadout(dim, dim)
        self.register_buffer("correlated", torch.tensor(False))

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        """A run that is resumed with more epochs does not go back to its first half."""
        self.correlated |= epoch > math.ceil(epochs / 2)

    def score_subgraphs(self, batch: DGLGraph, targets: torch.Tensor) -> torch.Tensor:
        states = self.first(batch, self.label_table, rows=self.label_rows(batch)).relu_()
        if self.between is not None:
            states = self.between(batch, states).relu_()
        states = self.second(batch, states).relu_()
        correlated = bool(self.correlated)
        relations = self.relations.detach() if correlated else self.relations
        around = self.correlation(batch, relations, targets, correlated)
        joined = self.join(torch.cat([around, relations.index_select(0, targets)], 1)).relu()
        return self.readout(batch, [states], functional.normalize(joined))
