"""What a graph's structure alone decides for an encoder's layers, worked out once for all layers and steps."""

from functools import cached_property
from weakref import WeakKeyDictionary

import torch

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.kernels.composition_attention import SortedEdges, sort_edges
from kgtoolkit.nn.messages import check_relations
from kgtoolkit.sampling.message_graph import Scaling, degree_scale, directions


class EdgeLayout:
    """Of a graph or block whose `edata["relation"]` is r for a fact, r + M for an inverse and 2M for a self-loop."""

    def __init__(self, sizes: tuple[int, int, int], edges: list[torch.Tensor]) -> None:
        self.num_sources, self.num_destinations, relation_rows = self._sizes = sizes
        self.source, self.destination, self.relation = self._edges = [ids.clone() for ids in edges]
        if self.num_destinations > self.num_sources:
            raise ValueError("A block's destinations must be its first sources.")
        check_relations(self.relation, relation_rows)
        self.direction = directions(self.relation, relation_rows // 2)
        self._scales: dict[Scaling, torch.Tensor] = {}

    @classmethod
    def of(cls, graph: DGLGraph, entities: torch.Tensor, dim: int, relation_rows: int) -> "EdgeLayout":
        if entities.shape != (graph.num_src_nodes(), dim):
            raise ValueError(f"Expected entities of shape {graph.num_src_nodes()} × {dim}.")
        sizes, layout = (len(entities), graph.num_dst_nodes(), relation_rows), _LAYOUTS.get(graph)
        edges = [ids.long() for ids in (*graph.edges(), graph.edata["relation"])]
        # A DGL graph can be changed in place.
        if layout is None or layout._sizes != sizes or not all(map(torch.equal, layout._edges, edges)):
            layout = _LAYOUTS[graph] = cls(sizes, edges)
        return layout

    def scale(self, scaling: Scaling, given: torch.Tensor | None = None) -> torch.Tensor:
        """Each edge's normalisation: the `given` one, or else by the graph's own degrees."""
        if given is not None:
            if given.shape != self.source.shape:
                raise ValueError(f"Expected a scale for each of the {len(self.source)} edges.")
            return given
        if scaling not in self._scales:
            ends = self.source, self.destination
            self._scales[scaling] = degree_scale(scaling, *ends, self.direction, self.num_sources)
        return self._scales[scaling]

    @cached_property
    def sorted_edges(self) -> SortedEdges:
        source, destination, relation, direction = (ids.numpy() for ids in (*self._edges, self.direction))
        return sort_edges(source, destination, relation, direction, self.num_sources, self.num_destinations)


_LAYOUTS: WeakKeyDictionary[DGLGraph, EdgeLayout] = WeakKeyDictionary()
