"""MINES, and GraIL, which it extends."""

import re
from functools import partialmethod
from typing import ClassVar

import torch
from torch import nn

from kgtoolkit.errors import KGError
from kgtoolkit.graph.dgl_import import DGLGraph, import_dgl
from kgtoolkit.models.settings import Count, Fraction, Natural, Positive, Size, Weight
from kgtoolkit.models.subgraph import SubgraphModel, SubgraphSettings
from kgtoolkit.nn import GatedRelationalConv, SubgraphReadout, UndirectedConv
from kgtoolkit.sampling.subgraphs import SubgraphKind


def _check_pattern(pattern: str) -> None:
    if not re.fullmatch("(Bi-)?[RG]{1,16}", pattern):
        raise KGError(f"A pattern has an R or a G for each of 1 to 16 layers, as in RGR or Bi-RRR, not {pattern!r}.")


class GraILSettings(SubgraphSettings, frozen=True, kw_only=True):
    weight_decay: Weight = 5e-4
    pattern: str = "RRR"
    bases: Size = 4
    edge_dropout: Fraction = 0.5
    readout_dim: Natural = 0
    fused: bool = True

    def __post_init__(self) -> None:
        _check_pattern(self.pattern)


class MINESSettings(GraILSettings, frozen=True, kw_only=True):
    batch_size: Count = 64
    lr: Positive = 0.007
    weight_decay: Weight = 0.0
    averaging: Fraction = 0.7
    near_negatives: Fraction = 0.1
    hide_facts: bool = True
    thinning: Fraction = 0.7
    pattern: str = "RGR"
    edge_dropout: Fraction = 0.1
    readout_dim: Natural = 64
    subgraph: SubgraphKind = "neighbour-enhanced"
    max_nodes: Natural = 16


class MINES(SubgraphModel):
    """`pattern` has a letter for each layer: R for the relational one, G for the undirected one.

    After "Bi-", the relational layers get inverse edges too.
    """

    settings_type: ClassVar[type[GraILSettings]] = MINESSettings

    def __init__(
        self,
        num_relations: int,
        *,
        pattern: str = "RGR",
        dim: int = 32,
        bases: int = 4,
        edge_dropout: float = 0.1,
        readout_dim: int = 64,
        subgraph: SubgraphKind = "neighbour-enhanced",
        hops: int = 3,
        max_nodes: int = 16,
        max_neighbours: int = 12,
        max_searched: int = 5_000,
        fused: bool = True,
    ) -> None:
        super().__init__(num_relations, subgraph, hops, max_nodes, max_neighbours, max_searched)
        _check_pattern(pattern)
        self.inverse_edges = pattern.startswith("Bi-")
        edge_types, self.layers = num_relations * (1 + self.inverse_edges), nn.ModuleList()
        for letter in pattern.removeprefix("Bi-"):
            in_dim = dim if self.layers else self.label_dim
            self.layers.append(
                GatedRelationalConv(in_dim, dim, edge_types, bases, dim, edge_dropout, fused)
                if letter == "R"
                else UndirectedConv(in_dim, dim, fused)
            )
        # Small, so that a relation with few facts stays close to what all relations share.
        self.gate_relations = nn.Parameter(0.1 * torch.randn(edge_types, dim))
        self.target_relations = nn.Parameter(0.1 * torch.randn(num_relations, dim))
        self.readout = SubgraphReadout(len(self.layers) * dim, dim, readout_dim)

    def score_subgraphs(self, batch: DGLGraph, targets: torch.Tensor) -> torch.Tensor:
        directed = self._with_inverses(batch) if self.inverse_edges else batch
        states: list[torch.Tensor] = []
        for layer in self.layers:
            if isinstance(layer, UndirectedConv):
                updated = layer(batch, states[-1] if states else self.labels(batch))
            elif states:
                updated = layer(directed, states[-1], self.gate_relations)
            else:
                updated = layer(directed, self.label_table, self.gate_relations, self.label_rows(batch))
            states.append(updated.relu_())
        return self.readout(batch, states, self.target_relations.index_select(0, targets))

    def _with_inverses(self, batch: DGLGraph) -> DGLGraph:
        (head, tail), relation = batch.edges(), batch.edata["relation"]
        both = import_dgl().graph((torch.cat([head, tail]), torch.cat([tail, head])), num_nodes=batch.num_nodes())
        both.edata["relation"] = torch.cat([relation, relation + self.num_relations])
        both.edata["target_relation"] = batch.edata["target_relation"].repeat(2)
        return both


class GraIL(MINES):
    """MINES with relational layers alone, over enclosing subgraphs."""

    settings_type = GraILSettings
    __init__ = partialmethod(
        MINES.__init__, pattern="RRR", edge_dropout=0.5, readout_dim=0, subgraph="enclosing", max_nodes=64
    )
