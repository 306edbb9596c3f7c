"""CompGCN (Vashishth et al. 2020): neighbours composed with relation vectors, under a matrix for each direction."""

import torch
from torch import nn

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.models.embedding import xavier_table
from kgtoolkit.models.encoder import EncoderModel, EncoderSettings
from kgtoolkit.nn import CompositionConv, Decoder
from kgtoolkit.nn.compositions import Composition


class CompGCNSettings(EncoderSettings, frozen=True, kw_only=True):
    composition: Composition = "multiply"


class CompGCN(EncoderModel):
    settings_type = CompGCNSettings
    after_norm = nn.Tanh()

    def __init__(
        self,
        num_entities: int,
        num_relations: int,
        *,
        decoder: Decoder | None = None,
        dim: int = 128,
        layers: int = 1,
        composition: Composition = "multiply",
        entity_dropout: float = 0.2,
        fused: bool = True,
    ) -> None:
        super().__init__(num_entities, num_relations, dim, decoder)
        self.self_loops = nn.ParameterList(xavier_table(1, dim) for _ in range(layers))
        self.convs = nn.ModuleList(CompositionConv(dim, fused=fused, composition=composition) for _ in range(layers))
        self.relation_maps = nn.ModuleList(nn.Linear(dim, dim, bias=False) for _ in range(layers))
        self.add_norms(layers, entity_dropout, fused)

    def relation_tables(self) -> list[torch.Tensor]:
        tables, relations = [], self.relations[:]
        for self_loop, relation_map in zip(self.self_loops, self.relation_maps, strict=True):
            tables.append(torch.cat([relations, self_loop]))
            relations = relation_map(relations)
        return [*tables, relations]

    def update(
        self, layer: int, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor, scale: torch.Tensor
    ) -> torch.Tensor:
        return self.convs[layer](graph, entities, relations, scale)
