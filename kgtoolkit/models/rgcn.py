"""R-GCN (Schlichtkrull et al. 2018): a matrix for each relation, mixed from a few shared bases."""

import torch
from torch import nn

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.models.encoder import EncoderModel, EncoderSettings
from kgtoolkit.models.settings import Share, Size
from kgtoolkit.nn import BasisConv, Decoder
from kgtoolkit.sampling.message_graph import Scaling


class RGCNSettings(EncoderSettings, frozen=True, kw_only=True):
    hidden_share: Share = 0.0
    scaling: Scaling = "mean"
    bases: Size = 4


class RGCN(EncoderModel):
    settings_type = RGCNSettings
    scaling = "mean"

    def __init__(
        self,
        num_entities: int,
        num_relations: int,
        *,
        decoder: Decoder | None = None,
        dim: int = 128,
        layers: int = 1,
        bases: int = 4,
        entity_dropout: float = 0.2,
        fused: bool = True,
    ) -> None:
        super().__init__(num_entities, num_relations, dim, decoder)
        self.convs = nn.ModuleList(BasisConv(dim, num_relations, bases, fused=fused) for _ in range(layers))
        self.add_norms(layers, entity_dropout, fused)

    def update(
        self, layer: int, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor, scale: torch.Tensor
    ) -> torch.Tensor:
        return self.convs[layer](graph, entities.relu() if layer else entities, scale)
