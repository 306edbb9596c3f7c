"""TACT's view of a triple: the relations that meet it, and how they meet it."""

import torch
from torch import nn

from kgtoolkit.graph.dgl_import import DGLGraph, import_dgl
from kgtoolkit.nn.messages import EdgeBatch, Fields, apply_edges, check_relations, rows_at, sum_by_destination
from kgtoolkit.sampling.subgraphs import target_nodes

_PATTERNS = 6


class RelationCorrelation(nn.Module):
    """The relational correlation network of TACT (Chen et al. 2021).

        n = 1/6 Σ_p mean over the edges of pattern p of c[p, target, relation] · (W_p z_relation + b_p)
        c[p, target] = num_relations · softmax(logits[p, target])

    An edge is parallel to the target edge, is opposite to it, enters the head, leaves the head, enters the tail or
    leaves the tail, whichever holds first. The target edge itself has no pattern. The correlations c start at 1.

    Shapes:
        batch: B subgraphs of `SubgraphSampler` with `target_edge=True`.
        relations (num_relations, dim), targets (B,) -> (B, dim). With `correlated` false, every c is 1.

    Example:
        >>> batch = SubgraphSampler(target_edge=True)(data.graph, triples)
        >>> around = RelationCorrelation(data.graph.num_relations, 32)(batch, relations, targets)
    """

    def __init__(self, num_relations: int, dim: int) -> None:
        super().__init__()
        self.by_pattern = nn.Linear(dim, _PATTERNS * dim)
        self.logits = nn.Parameter(torch.zeros(num_relations, _PATTERNS, num_relations))

    def message(self, edges: EdgeBatch) -> Fields:
        return {"message": (edges.data["correlation"] * edges.data["share"])[:, None] * edges.src["h"]}

    def forward(
        self, batch: DGLGraph, relations: torch.Tensor, targets: torch.Tensor, correlated: bool = True
    ) -> torch.Tensor:
        check_relations(batch.edata["relation"], len(self.logits))
        owner, pattern, relation = _meeting_edges(batch)
        group = owner * _PATTERNS + pattern
        share = (_PATTERNS * torch.bincount(group).index_select(0, group)).to(relations).reciprocal()
        correlation = torch.ones_like(share)
        if correlated:
            table = self.logits.index_select(0, targets).softmax(2).flatten()
            correlation = len(relations) * rows_at(table, group * len(relations) + relation)
        # TACT's relational correlation graph: a node for each relation in each pattern, then one for each triple.
        senders = self.by_pattern(relations).view(-1, relations.shape[1])
        nodes = torch.cat([senders, senders.new_zeros(batch.batch_size, senders.shape[1])])
        graph = import_dgl().graph((relation * _PATTERNS + pattern, len(senders) + owner), num_nodes=len(nodes))
        messages = apply_edges(graph, self.message, {"h": nodes}, {"correlation": correlation, "share": share})
        return sum_by_destination(graph, messages["message"])[len(senders) :]


def _meeting_edges(batch: DGLGraph) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The subgraph, the pattern and the relation of each edge that touches a target."""
    (source, destination), sizes = batch.edges(), batch.batch_num_edges()
    owner = torch.repeat_interleave(sizes)
    head, tail = (nodes.index_select(0, owner) for nodes in target_nodes(batch))
    at_one_end = destination == head, source == head, destination == tail, source == tail
    enters_head, leaves_head, enters_tail, leaves_tail = at_one_end
    meets, pattern = torch.stack([leaves_head & enters_tail, leaves_tail & enters_head, *at_one_end], 1).max(1)
    meets[sizes.cumsum(0) - sizes] = False
    return owner[meets], pattern[meets], batch.edata["relation"][meets]
