"""WGCN, the encoder of SACN (Shang et al. 2019): a graph convolution with a learned strength for each relation."""

import torch
from torch import nn

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.models.encoder import EncoderModel
from kgtoolkit.nn import Decoder, WeightedConv


class WGCN(EncoderModel):
    after_norm = nn.Tanh()

    def __init__(
        self,
        num_entities: int,
        num_relations: int,
        *,
        decoder: Decoder | None = None,
        dim: int = 128,
        layers: int = 1,
        entity_dropout: float = 0.2,
        fused: bool = True,
    ) -> None:
        super().__init__(num_entities, num_relations, dim, decoder)
        self.convs = nn.ModuleList(WeightedConv(dim, num_relations, fused=fused) for _ in range(layers))
        self.add_norms(layers, entity_dropout, fused)

    def update(
        self, layer: int, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor, scale: torch.Tensor
    ) -> torch.Tensor:
        return self.convs[layer](graph, entities, scale)
