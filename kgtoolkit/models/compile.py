"""CoMPILE: nodes and edges of a directed subgraph update each other."""

import torch
from torch import nn

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.models.settings import Natural, Positive
from kgtoolkit.models.subgraph import SubgraphModel, SubgraphSettings
from kgtoolkit.nn import UndirectedConv
from kgtoolkit.nn.communicative_conv import CommunicativeConv
from kgtoolkit.nn.messages import rows_at
from kgtoolkit.nn.node_gru import NodeGRU
from kgtoolkit.sampling.node_order import structural_order
from kgtoolkit.sampling.subgraphs import SubgraphKind, target_nodes

_ROUNDS = 2
_SCORING_DIM = 16


class CoMPILESettings(SubgraphSettings, frozen=True, kw_only=True):
    lr: Positive = 0.001
    subgraph: SubgraphKind = "directed"
    max_nodes: Natural = 16
    intercommunication: bool = False


class CoMPILE(SubgraphModel):
    """Its GRU reads the nodes in an order that their structure gives, so entity ids do not bear on it."""

    settings_type = CoMPILESettings

    def __init__(
        self,
        num_relations: int,
        *,
        dim: int = 32,
        intercommunication: bool = False,
        subgraph: SubgraphKind = "directed",
        max_nodes: int = 16,
        **limits: int,
    ) -> None:
        super().__init__(num_relations, subgraph, max_nodes=max_nodes, **limits)
        self.relations = nn.Parameter(0.1 * torch.randn(num_relations, dim))
        self.first_nodes, self.first_edges = nn.Linear(self.label_dim, dim), nn.Linear(2 * self.label_dim + dim, dim)
        self.rounds = nn.ModuleList(CommunicativeConv(dim, last=done == _ROUNDS) for done in range(_ROUNDS + 1))
        self.between = nn.ModuleList(UndirectedConv(dim, dim) for _ in range(_ROUNDS * intercommunication))
        self.mix, self.gru, self.joined = nn.Linear(3 * dim, dim), NodeGRU(dim), nn.Linear(2 * dim, dim)
        self.hidden, self.output = nn.Linear(dim, _SCORING_DIM), nn.Linear(_SCORING_DIM, 1)
        # Large, so that scores can differ by the margin before tanh saturates.
        nn.init.normal_(self.output.weight, std=3.0)

    def score_subgraphs(self, batch: DGLGraph, targets: torch.Tensor) -> torch.Tensor:
        (head, tail), target = target_nodes(batch), self.relations.index_select(0, targets)
        states = self._node_states(batch, head, tail, target)
        order = structural_order(batch, len(self.rounds) + len(self.between))
        ends = self.gru(rows_at(states, order), batch.batch_num_nodes(), tail - head)
        at_head, at_tail = (self.joined(end.relu()).relu() for end in ends)
        hidden = self.hidden((at_head + target - at_tail).tanh()).relu()
        return (hidden * self.output.weight).sum(1) + self.output.bias

    def _node_states(
        self, batch: DGLGraph, head: torch.Tensor, tail: torch.Tensor, target: torch.Tensor
    ) -> torch.Tensor:
        labels, relation = self.labels(batch), rows_at(self.relations, batch.edata["relation"])
        source, destination = (rows_at(labels, ends) for ends in batch.edges())
        first_edges = self.first_edges(torch.cat([source, relation, destination], 1)).relu()
        edges = {"e": first_edges, "e_first": first_edges, "z": relation}
        owner = torch.repeat_interleave(batch.batch_num_edges())
        states = first = self.first_nodes(labels).relu()
        for done, layer in enumerate(self.rounds):
            edges["q"] = rows_at(rows_at(states, head) + target - rows_at(states, tail), owner)
            updated, edges["e"] = layer(batch, states, edges)
            if done < _ROUNDS:
                states = self.between[done](batch, updated).relu() if self.between else updated
        return self.mix(torch.cat([updated, states, first], 1))
