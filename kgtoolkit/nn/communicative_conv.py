"""CoMPILE's message passing, in which edges have states as nodes do."""

import torch
from torch import nn

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.nn.messages import EdgeBatch, Fields, apply_edges, sum_by_destination


class CommunicativeConv(nn.Module):
    """One round of CoMPILE (Mai et al. 2021), with q = h_head + z_target - h_tail of the edge's subgraph.

        m = e · sigmoid(MLP([q; h_source + z_relation - h_destination]))
        h'_destination = relu(W_node (h_destination + Σ m))
        e' = relu(e_first + W_edge relu(m + tanh(h'_source + z_relation - h'_destination)))

    Args:
        last: stop at the gated sum, and give (Σ m, m).

    Shapes:
        graph: N nodes and E edges.
        states (N, dim), edges: (E, dim) each of "e", "e_first", "z" and "q" -> (N, dim), (E, dim)

    Example:
        >>> states, edges["e"] = CommunicativeConv(32)(batch, states, edges)
    """

    def __init__(self, dim: int, last: bool = False) -> None:
        super().__init__()
        self.hidden, self.gate, self.last = nn.Linear(2 * dim, dim), nn.Linear(dim, 1), last
        if not last:
            self.node, self.edge = nn.Linear(dim, dim), nn.Linear(dim, dim)

    def message(self, edges: EdgeBatch) -> Fields:
        hidden = self.hidden(torch.cat([edges.data["q"], _translation_error(edges)], 1)).relu()
        # Not a matrix-vector product, which rounds a row by its place in the batch.
        gate = (hidden * self.gate.weight).sum(1, keepdim=True) + self.gate.bias
        return {"message": edges.data["e"] * gate.sigmoid()}

    def edge_update(self, edges: EdgeBatch) -> Fields:
        heard = (edges.data["message"] + _translation_error(edges).tanh()).relu()
        return {"e": (edges.data["e_first"] + self.edge(heard)).relu()}

    def forward(self, graph: DGLGraph, states: torch.Tensor, edges: Fields) -> tuple[torch.Tensor, torch.Tensor]:
        sent = apply_edges(graph, self.message, {"h": states}, edges)
        received = sum_by_destination(graph, sent["message"])
        if self.last:
            return received, sent["message"]
        states = self.node(states + received).relu()
        return states, apply_edges(graph, self.edge_update, {"h": states}, edges | sent)["e"]


def _translation_error(edges: EdgeBatch) -> torch.Tensor:
    return edges.src["h"] + edges.data["z"] - edges.dst["h"]
