"""GraIL's relational layer."""

import torch
from torch import nn
from torch.nn import functional

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.kernels.compilation import array, fits_kernels
from kgtoolkit.kernels.gated_relational import GatedEdges, gated_relational
from kgtoolkit.nn.messages import (
    EdgeBatch,
    Fields,
    apply_edges,
    check_relations,
    has_own_message,
    rows_at,
    sum_by_destination,
)


class GatedRelationalConv(nn.Module):
    """An R-GCN layer whose edges are gated by the relation being asked about, as in GraIL and MINES.

        gate = sigmoid(MLP([h_source; h_destination; z_relation; z_target]))
        h'_destination = W_self h_destination + Σ gate · Σ_b a[relation, b] V_b h_source

    The bases V_b are applied to states and then mixed, so no edge has a weight matrix. There is no activation.

    Args:
        relation_dim: the size of the relation vectors z, and of the gate's hidden layer.
            0 leaves the gate out, which gives a plain R-GCN that takes no `relations`.
        edge_dropout: the share of messages dropped in training.
        fused: whether a numba kernel may stand in for `message` on the CPU.

    Shapes:
        graph: N nodes, with ids below `num_relations` in `edata["relation"]` and `edata["target_relation"]`.
        states (N, in_dim), relations (num_relations, relation_dim) -> (N, out_dim)
        With `rows` (N,), `states` is a table in which node i has row rows[i]. A short one saves most of the work.

    Example:
        >>> batch = SubgraphSampler()(data.graph, triples)
        >>> updated = GatedRelationalConv(8, 32, data.graph.num_relations)(batch, states, relations).relu()
    """

    def __init__(
        self,
        in_dim: int,
        out_dim: int,
        num_relations: int,
        bases: int = 4,
        relation_dim: int = 32,
        edge_dropout: float = 0.0,
        fused: bool = True,
    ) -> None:
        super().__init__()
        self.own, self.bases = nn.Linear(in_dim, out_dim, bias=False), nn.Linear(in_dim, bases * out_dim, bias=False)
        # Relations start nearly alike, so one with few facts sends the common message and not a random one.
        self.coefficients = nn.Parameter((1 + 0.1 * torch.randn(num_relations, bases)) * bases**-0.5)
        self.gated, self.edge_dropout, self.fused = relation_dim > 0, edge_dropout, fused
        if self.gated:
            self.hidden, self.gate = nn.Linear(2 * in_dim + 2 * relation_dim, relation_dim), nn.Linear(relation_dim, 1)

    def message(self, edges: EdgeBatch) -> Fields:
        by_basis = self.bases(edges.src["h"]).unflatten(1, (self.coefficients.shape[1], -1))
        message = (edges.data["coefficients"][:, :, None] * by_basis).sum(1)
        if not self.gated:
            return {"message": message}
        context = torch.cat([edges.src["h"], edges.dst["h"], edges.data["z"], edges.data["z_target"]], 1)
        return {"message": self.gate(self.hidden(context).relu()).sigmoid() * message}

    def forward(
        self,
        graph: DGLGraph,
        states: torch.Tensor,
        relations: torch.Tensor | None = None,
        rows: torch.Tensor | None = None,
    ) -> torch.Tensor:
        if relations is None:
            relations = states.new_empty(0 if self.gated else len(self.coefficients), 0)
        if len(states if rows is None else rows) != graph.num_nodes() or len(relations) != len(self.coefficients):
            raise ValueError(f"Expected {graph.num_nodes()} states and {len(self.coefficients)} relation vectors.")
        if rows is not None and len(rows) and not 0 <= rows.min() <= rows.max() < len(states):
            raise ValueError(f"The rows must be from 0 to {len(states) - 1}.")
        relation = graph.edata["relation"].to(states.device, torch.long)
        target = graph.edata["target_relation"].to(relation) if self.gated else relation
        check_relations(torch.cat([relation, target]), len(relations))
        scale = functional.dropout(states.new_ones(len(relation)), self.edge_dropout, self.training)
        if self.fused and fits_kernels(states, relations) and not has_own_message(self, GatedRelationalConv):
            row_of = torch.arange(len(states)) if rows is None else rows.long()
            fields = *(ends.long() for ends in graph.edges()), relation, target, scale, row_of
            return self._run_kernel(GatedEdges(*map(array, fields)), states, relations)
        states = states if rows is None else rows_at(states, rows)
        edges = {
            "z": relations.index_select(0, relation),
            "z_target": relations.index_select(0, target),
            "coefficients": self.coefficients.index_select(0, relation),
        }
        messages = apply_edges(graph, self.message, {"h": states}, edges)["message"]
        return self.own(states) + sum_by_destination(graph, scale[:, None] * messages)

    def _run_kernel(self, edges: GatedEdges, states: torch.Tensor, relations: torch.Tensor) -> torch.Tensor:
        """The gate's first layer is a sum of four parts, each computed once a node or once a relation."""
        if not self.gated:
            projected = self._project(states)
            no_gate = torch.empty(0, 0), torch.empty(0, 0), torch.empty(0), torch.zeros(1)
            return gated_relational(edges, projected, self.coefficients, *no_gate)
        sizes = 2 * [states.shape[1]] + 2 * [relations.shape[1]]
        of_source, of_destination, of_relation, of_target = self.hidden.weight.split(sizes, 1)
        projected = self._project(states, of_source, of_destination)
        by_relation = functional.linear(relations, of_relation, self.hidden.bias)
        by_target = functional.linear(relations, of_target)
        gate = self.gate.weight[0], self.gate.bias
        return gated_relational(edges, projected, self.coefficients, by_relation, by_target, *gate)

    def _project(self, states: torch.Tensor, *of_gate: torch.Tensor) -> torch.Tensor:
        return functional.linear(states, torch.cat([self.own.weight, self.bases.weight, *of_gate]))
