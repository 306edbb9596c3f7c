"""HoGRN's entity update."""

import torch
from torch import nn
from torch.nn import functional

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.kernels.compilation import fits_kernels
from kgtoolkit.kernels.composition_attention import SELF_LOOP, composition_attention
from kgtoolkit.nn.compositions import COMPOSITIONS, Composition
from kgtoolkit.nn.edge_layout import EdgeLayout
from kgtoolkit.nn.messages import EdgeBatch, Fields, apply_edges, has_own_message, rows_at, sum_by_destination
from kgtoolkit.sampling.message_graph import Scaling


class CompositionAttention(nn.Module):
    """Weight-free aggregation with tanh attention: equations 3 to 5 of HoGRN (arXiv 2207.07503).

    Args:
        scaling: "paper" divides a message by sqrt(d_s d_t), as equation 4 does; `degree_scale` has the others.
        dropout: on each node's sum of forward messages, and on its sum of inverse ones.
        fused: whether a numba kernel may stand in for `message` on the CPU.
        composition: how an entity is combined with a relation. The paper multiplies.

    Shapes:
        graph: N nodes, or a block; `edata["relation"]` is r for a fact, r + M for an inverse and 2M for a self-loop.
        entities (N, dim), relations (2M + 1, dim), optional scale (edges,) in place of `scaling` -> (N, dim)

    Example:
        >>> graph = dgl.to_homogeneous(data.graph.to_dgl(), edata=["relation"])
        >>> updated = CompositionAttention()(graph, entities, relations)
    """

    def __init__(
        self,
        scaling: Scaling = "paper",
        dropout: float = 0.0,
        fused: bool = True,
        composition: Composition = "multiply",
    ) -> None:
        super().__init__()
        self.scaling, self.dropout, self.compose = scaling, dropout, COMPOSITIONS[composition]
        self.fused = fused and composition == "multiply"

    def message(self, edges: EdgeBatch) -> Fields:
        source = self.compose(edges.src["h"], edges.data["z"])  # equation 3
        target = self.compose(edges.dst["h"], edges.data["z"])
        attention = torch.tanh((source * target).sum(1))  # equation 5
        weight = attention * edges.data["scale"]  # equation 4
        return {"message": weight[:, None] * source, "weight": weight}

    def forward(
        self, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor, scale: torch.Tensor | None = None
    ) -> torch.Tensor:
        layout = EdgeLayout.of(graph, entities, relations.shape[1], len(relations))
        scale, dropout = layout.scale(self.scaling, scale), self.dropout if self.training else 0.0
        constant = fits_kernels(entities, relations, scale) and not scale.requires_grad
        if self.fused and constant and not has_own_message(self, CompositionAttention):
            return composition_attention(entities, relations, layout.sorted_edges, scale, dropout)
        messages = self._run_udf(graph, entities, relations, scale)["message"]
        if dropout:
            keep = functional.dropout(messages.new_ones(layout.num_destinations, 3, messages.shape[1]), dropout)
            keep[:, SELF_LOOP] = 1
            messages = messages * keep[layout.destination, layout.direction]
        return sum_by_destination(graph, messages)

    def edge_weights(
        self, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor, scale: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Each edge's normalised attention: the factors of equation 6."""
        return self._run_udf(graph, entities, relations, scale)["weight"]

    def _run_udf(
        self, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor, scale: torch.Tensor | None
    ) -> Fields:
        layout = EdgeLayout.of(graph, entities, relations.shape[1], len(relations))
        z = rows_at(relations, layout.relation)
        fields = {"z": z, "scale": layout.scale(self.scaling, scale).to(entities)}
        return apply_edges(graph, self.message, {"h": entities}, fields)
