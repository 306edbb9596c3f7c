"""The entity updates of R-GCN, WGCN and CompGCN, as Table II of HoGRN (arXiv 2207.07503) gives them.

Each is a sum of messages under linear maps, so the maps are applied to the sums: once a node, not once an edge.

Shapes:
    graph: N nodes, or a block; `edata["relation"]` is r for a fact, r + M for an inverse and 2M for a self-loop.
    entities (N, dim), optional scale (edges,) in place of `scaling` -> (N, dim)
"""

import torch
from torch import nn

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.kernels.compilation import fits_kernels
from kgtoolkit.kernels.product_sum import product_sum
from kgtoolkit.nn.compositions import COMPOSITIONS, Composition
from kgtoolkit.nn.edge_layout import EdgeLayout
from kgtoolkit.nn.messages import EdgeBatch, Fields, apply_edges, has_own_message, rows_at
from kgtoolkit.sampling.message_graph import Scaling


class MessageSum(nn.Module):
    """The sum of φ(h_s, z_r) at each node, or apart for forward, inverse and self-loop edges."""

    def __init__(self, scaling: Scaling = "paper", fused: bool = True, composition: Composition = "multiply") -> None:
        super().__init__()
        self.scaling, self.compose = scaling, COMPOSITIONS[composition]
        self.fused = fused and composition == "multiply"

    def message(self, edges: EdgeBatch) -> Fields:
        return {"message": edges.data["scale"][:, None] * self.compose(edges.src["h"], edges.data["z"])}

    def sums(
        self, graph: DGLGraph, h: torch.Tensor, z: torch.Tensor, scale: torch.Tensor | None, by_direction: bool = False
    ) -> torch.Tensor:
        """(N, dim) and (2M + 1, dim) -> (N, dim), or (N, 3 dim) by direction"""
        layout, parts = EdgeLayout.of(graph, h, z.shape[1], len(z)), 3 if by_direction else 1
        scale, size = layout.scale(self.scaling, scale), parts * layout.num_destinations
        slot = 3 * layout.destination + layout.direction if by_direction else layout.destination
        if (
            self.fused
            and fits_kernels(h, z, scale)
            and not scale.requires_grad
            and not has_own_message(self, MessageSum)
        ):
            sums = product_sum(h, z, (scale, layout.source, layout.relation, slot), size)
        else:
            fields = {"z": rows_at(z, layout.relation), "scale": scale.to(h)}
            messages = apply_edges(graph, self.message, {"h": h}, fields)["message"]
            sums = h.new_zeros(size, h.shape[1]).index_add(0, slot.to(h.device), messages)
        return sums.view(-1, parts * h.shape[1])


def _near_identity(dim: int, copies: int) -> nn.Linear:
    """A map from `copies` vectors to one that starts as their sum, so that an untrained layer passes entities on."""
    linear = nn.Linear(copies * dim, dim, bias=False)
    linear.weight.data.mul_(0.5).add_(torch.eye(dim).repeat(1, copies))
    return linear


class BasisConv(MessageSum):
    """R-GCN (Schlichtkrull et al. 2018): sum of W_r h_s, where each W_r is a mix of `bases` shared matrices."""

    def __init__(
        self, dim: int, num_relations: int, bases: int = 4, scaling: Scaling = "mean", fused: bool = True
    ) -> None:
        super().__init__(scaling, fused)
        self.mix = nn.Parameter((1 + 0.3 * torch.randn(2 * num_relations + 1, bases)) / bases)
        self.bases = _near_identity(dim, bases)

    def forward(self, graph: DGLGraph, entities: torch.Tensor, scale: torch.Tensor | None = None) -> torch.Tensor:
        shares = self.mix.T[:, :, None].expand(-1, -1, entities.shape[1])
        return self.bases(torch.cat([self.sums(graph, entities, share, scale) for share in shares], 1))


class WeightedConv(MessageSum):
    """WGCN (Shang et al. 2019): sum of W (a_r h_s), with one learned number for each relation."""

    def __init__(self, dim: int, num_relations: int, scaling: Scaling = "paper", fused: bool = True) -> None:
        super().__init__(scaling, fused)
        self.strength = nn.Parameter(torch.ones(2 * num_relations + 1, 1))
        self.linear = _near_identity(dim, 1)

    def forward(self, graph: DGLGraph, entities: torch.Tensor, scale: torch.Tensor | None = None) -> torch.Tensor:
        return self.linear(self.sums(graph, entities, self.strength.expand(-1, entities.shape[1]), scale))


class CompositionConv(MessageSum):
    """CompGCN (Vashishth et al. 2020): sum of W_direction φ(h_s, z_r). `relations` is (2M + 1, dim)."""

    def __init__(
        self, dim: int, scaling: Scaling = "paper", fused: bool = True, composition: Composition = "multiply"
    ) -> None:
        super().__init__(scaling, fused, composition)
        self.directions = _near_identity(dim, 3)

    def forward(
        self, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor, scale: torch.Tensor | None = None
    ) -> torch.Tensor:
        return self.directions(self.sums(graph, entities, relations, scale, by_direction=True))
