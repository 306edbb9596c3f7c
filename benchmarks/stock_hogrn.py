"""HoGRN-DistMult with the authors' scaling, as one would write it in plain torch: the baseline of hogrn_step.py.

Its parameters have the names of kgtoolkit's model, so it can load that model's weights.
"""

import torch
from torch import nn
from torch.nn import functional

from kgtoolkit.nn import RelationReasoning  # plain torch already


class StockHoGRN(nn.Module):
    def __init__(self, graph, settings):
        super().__init__()
        self.settings, dim, rows, layers = settings, settings.dim, 2 * graph.num_relations, range(settings.layers)

        def table(size):
            return nn.Parameter(nn.init.xavier_normal_(torch.empty(size, dim)))

        def reasoning():
            block = RelationReasoning(
                rows + 1, dim, settings.reasoning_dim, settings.mask_ratio, settings.channel_dropout
            )
            return nn.Sequential(block, nn.LayerNorm(dim, elementwise_affine=False))

        def edges(source, relation, target):
            degree = torch.bincount(target, minlength=graph.num_entities).float()
            root = torch.where(degree > 0, degree.rsqrt(), 0)
            return source, relation, target, root[source] * root[target]

        self.entities, self.relations = table(graph.num_entities), table(rows)
        self.bias = nn.Parameter(torch.zeros(graph.num_entities))
        self.self_loops = nn.ParameterList(table(1) for _ in layers)
        self.norms = nn.ModuleList(nn.BatchNorm1d(dim) for _ in layers)
        self.reasoning = nn.ModuleList(reasoning() for _ in layers)
        head, relation, tail = torch.tensor(graph.triples.T.copy())
        self.directions = edges(tail, relation, head), edges(head, relation + graph.num_relations, tail)

    def aggregate(self, h, z):
        own = h * z[-1]
        total = torch.tanh((own * own).sum(1, keepdim=True)) * own
        for source, relation, target, scale in self.directions:
            z_edge = z.index_select(0, relation)
            message = h.index_select(0, source) * z_edge
            weight = torch.tanh((message * (h.index_select(0, target) * z_edge)).sum(1)) * scale
            summed = torch.zeros_like(h).index_add(0, target, weight[:, None] * message)
            total = total + functional.dropout(summed, self.settings.message_dropout, self.training)
        return total / 3

    def forward(self, queries):
        h, z = self.entities, self.relations
        for self_loop, norm, reason in zip(self.self_loops, self.norms, self.reasoning, strict=True):
            z = torch.cat([z, self_loop])
            h = functional.dropout(norm(self.aggregate(h, z)), self.settings.entity_dropout, self.training)
            z = reason(z)[:-1]
        return functional.linear(h[queries[:, 0]] * z[queries[:, 1]], h, self.bias)
