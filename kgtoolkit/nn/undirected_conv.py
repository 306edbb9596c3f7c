"""The layer of MINES in which messages pass both ways."""

import torch
from torch import nn

from kgtoolkit.graph.dgl_import import DGLGraph, import_dgl
from kgtoolkit.kernels.compilation import fits_kernels
from kgtoolkit.kernels.weighted_sum import weighted_sum
from kgtoolkit.nn.messages import EdgeBatch, Fields, apply_edges, has_own_message, sum_by_destination


class UndirectedConv(nn.Module):
    """A GCN layer over the undirected, untyped view of a graph.

        H' = D^-1/2 (A + Aᵀ + I) D^-1/2 H W + b

    A counts parallel edges, and D holds the row sums of A + Aᵀ + I. There is no activation.

    Args:
        fused: whether a numba kernel may stand in for `message` on the CPU.

    Shapes:
        graph: N nodes. states (N, in_dim) -> (N, out_dim)

    Example:
        >>> updated = UndirectedConv(32, 32)(graph, states).relu()
    """

    def __init__(self, in_dim: int, out_dim: int, fused: bool = True) -> None:
        super().__init__()
        self.linear, self.fused = nn.Linear(in_dim, out_dim), fused

    def message(self, edges: EdgeBatch) -> Fields:
        return {"message": edges.data["scale"][:, None] * edges.src["h"]}

    def forward(self, graph: DGLGraph, states: torch.Tensor) -> torch.Tensor:
        if len(states) != graph.num_nodes():
            raise ValueError(f"Expected {graph.num_nodes()} states.")
        (head, tail), nodes = graph.edges(), graph.nodes()
        source, destination = torch.cat([head, tail, nodes]), torch.cat([tail, head, nodes])
        norm = torch.bincount(source).to(states.dtype).rsqrt()
        scale = norm.index_select(0, source) * norm.index_select(0, destination)
        if self.fused and fits_kernels(states) and not has_own_message(self, UndirectedConv):
            return self.linear(weighted_sum(states, source, destination, scale, len(states)))
        view = import_dgl().graph((source, destination), num_nodes=len(states))
        messages = apply_edges(view, self.message, {"h": states}, {"scale": scale.to(states.device)})["message"]
        return self.linear(sum_by_destination(view, messages))
