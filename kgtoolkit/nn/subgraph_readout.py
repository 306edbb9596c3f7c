"""From the node states of a batch of subgraphs to one score each."""

from collections.abc import Sequence

import torch
from torch import nn

from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.kernels.compilation import fits_kernels
from kgtoolkit.kernels.weighted_sum import weighted_sum
from kgtoolkit.nn.messages import rows_at
from kgtoolkit.sampling.subgraphs import target_nodes


class SubgraphReadout(nn.Module):
    """The scoring function of GraIL and MINES.

        score = W [mean of the nodes' states; head's state; tail's state; target relation's vector]

    Args:
        state_dim: the sizes of all layers' states, summed.
        hidden_dim: above 0, an MLP with a hidden layer of this size takes the place of W.

    Shapes:
        batch: B subgraphs of `SubgraphSampler`, with N nodes in all.
        layers: tensors of (N, any), targets (B, relation_dim) -> (B,)
    """

    def __init__(self, state_dim: int, relation_dim: int, hidden_dim: int = 0) -> None:
        super().__init__()
        width = 3 * state_dim + relation_dim
        self.hidden = nn.Sequential(nn.Linear(width, hidden_dim), nn.ReLU()) if hidden_dim else nn.Identity()
        self.output = nn.Linear(hidden_dim or width, 1)

    def forward(self, batch: DGLGraph, layers: Sequence[torch.Tensor], targets: torch.Tensor) -> torch.Tensor:
        if any(len(states) != batch.num_nodes() for states in layers):
            raise ValueError(f"Expected {batch.num_nodes()} states from each layer.")
        sizes, count = batch.batch_num_nodes(), batch.batch_size
        owner, (head, tail) = torch.repeat_interleave(sizes), target_nodes(batch)
        # Rows 3i, 3i + 1 and 3i + 2 of the pooled table are subgraph i's mean, head and tail.
        source = torch.cat([torch.arange(len(owner)), head, tail])
        destination = torch.cat([3 * owner, torch.arange(1, 3 * count, 3), torch.arange(2, 3 * count, 3)])
        weight = torch.cat([sizes.reciprocal().index_select(0, owner), torch.ones(2 * count)]).to(targets)

        def pool(states: torch.Tensor) -> torch.Tensor:
            if fits_kernels(states):
                return weighted_sum(states, source, destination, weight, 3 * count)
            pooled = states.new_zeros(3 * count, states.shape[1])
            rows = rows_at(states, source)
            return pooled.index_add(0, destination.to(states.device), weight[:, None] * rows)

        features = self.hidden(torch.cat([*(pool(states).view(count, -1) for states in layers), targets], 1))
        # A matrix-vector product rounds a row by its place in the batch, which would part scores that should tie.
        return (features * self.output.weight).sum(1) + self.output.bias
