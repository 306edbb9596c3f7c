"""HoGRN's entity update."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias
from weakref import WeakKeyDictionary

import torch
from torch import nn
from torch.nn import functional

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.kernels.compilation import fits_kernels
from kgtoolkit.kernels.composition_attention import SELF_LOOP, SortedEdges, composition_attention, sort_edges
from kgtoolkit.nn.messages import EdgeBatch, Fields, apply_edges, check_relations, has_own_message, sum_by_destination

Scaling: TypeAlias = Literal["paper", "authors"]


class CompositionAttention(nn.Module):
    """Weight-free aggregation with tanh attention: equations 3 to 5 of HoGRN (arXiv 2207.07503).

    Args:
        scaling: "paper" divides a message by sqrt(d_s d_t), as equation 4 does. "authors" follows their code:
            degrees count what a node receives in the edge's direction, and the three directions are averaged.
        dropout: on each node's sum of forward messages, and on its sum of inverse ones.
        fused: whether a numba kernel may stand in for `message` on the CPU.

    Shapes:
        graph: N nodes; `edata["relation"]` is r for a fact, r + M for an inverse and 2M for a self-loop.
        entities (N, dim), relations (2M + 1, dim) -> (N, dim)

    Example:
        >>> graph = dgl.to_homogeneous(data.graph.to_dgl(), edata=["relation"])
        >>> updated = CompositionAttention()(graph, entities, relations)
    """

    def __init__(self, scaling: Scaling = "paper", dropout: float = 0.0, fused: bool = True) -> None:
        super().__init__()
        self.scaling, self.dropout, self.fused = scaling, dropout, fused

    def message(self, edges: EdgeBatch) -> Fields:
        source = edges.src["h"] * edges.data["z"]  # equation 3
        target = edges.dst["h"] * edges.data["z"]
        attention = torch.tanh((source * target).sum(1))  # equation 5
        weight = attention * edges.data["scale"]  # equation 4
        return {"message": weight[:, None] * source, "weight": weight}

    def forward(self, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor) -> torch.Tensor:
        layout = self._layout(graph, entities, relations)
        dropout = self.dropout if self.training else 0.0
        if self.fused and fits_kernels(entities, relations) and not has_own_message(self, CompositionAttention):
            return composition_attention(entities, relations, layout.sorted_edges, dropout)
        messages = self._run_udf(graph, entities, relations)["message"]
        if dropout:
            keep = functional.dropout(messages.new_ones(len(entities), 3, messages.shape[1]), dropout)
            keep[:, SELF_LOOP] = 1
            messages = messages * keep[layout.destination, layout.direction]
        return sum_by_destination(graph, messages)

    def edge_weights(self, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor) -> torch.Tensor:
        """Each edge's normalised attention: the factors of equation 6."""
        return self._run_udf(graph, entities, relations)["weight"]

    def _run_udf(self, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor) -> Fields:
        layout = self._layout(graph, entities, relations)
        z = relations.index_select(0, layout.relation.to(relations.device))
        return apply_edges(graph, self.message, {"h": entities}, {"z": z, "scale": layout.scale.to(entities)})

    def _layout(self, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor) -> "_Layout":
        if entities.shape != (graph.num_nodes(), relations.shape[1]):
            raise ValueError(f"Expected entities of shape {graph.num_nodes()} × {relations.shape[1]}.")
        key, layout = (self.scaling, len(entities), len(relations)), _LAYOUTS.get(graph)
        source, destination, relation = (ids.long() for ids in (*graph.edges(), graph.edata["relation"]))
        if layout is None or layout.key != key or not layout.has_edges(source, destination, relation):
            check_relations(relation, len(relations))
            layout = _LAYOUTS[graph] = _Layout(key, source.clone(), destination.clone(), relation.clone())
        return layout


@dataclass
class _Layout:
    """What a graph's structure alone decides, worked out once for all layers and steps."""

    key: tuple[Scaling, int, int]
    source: torch.Tensor
    destination: torch.Tensor
    relation: torch.Tensor

    def has_edges(self, *edges: torch.Tensor) -> bool:
        """A DGL graph can be changed in place."""
        return all(map(torch.equal, (self.source, self.destination, self.relation), edges))

    @cached_property
    def direction(self) -> torch.Tensor:
        return (self.relation // max(self.key[2] // 2, 1)).clamp(max=SELF_LOOP)

    @cached_property
    def scale(self) -> torch.Tensor:
        scaling, num_nodes, _ = self.key
        if scaling == "paper":
            sent, received = (torch.bincount(ends, minlength=num_nodes) for ends in (self.source, self.destination))
            return (sent[self.source] * received[self.destination]).float().rsqrt()
        source, destination = 3 * self.source + self.direction, 3 * self.destination + self.direction
        received = torch.bincount(destination, minlength=3 * num_nodes)
        product = (received[source] * received[destination]).float()
        return torch.where(product > 0, product.rsqrt() / 3, 0)

    @cached_property
    def sorted_edges(self) -> SortedEdges:
        fields = self.source, self.destination, self.relation, self.direction, self.scale
        source, destination, relation, direction, scale = (field.numpy() for field in fields)
        return sort_edges(source, destination, relation, direction, scale, self.key[1])


_LAYOUTS: WeakKeyDictionary[DGLGraph, _Layout] = WeakKeyDictionary()
