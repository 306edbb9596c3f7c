"""CoMPILE's last step, which reads a subgraph's nodes as a sequence."""

import torch
from torch import nn


class NodeGRU(nn.Module):
    """A bidirectional GRU over each subgraph's relu(state + b), started from the maximum of its states.

    No subgraph is padded. Only the outputs at the head and the tail are given, so the forward direction stops there.

    Shapes:
        states (N, dim): B subgraphs one after another, each starting with its head, then its tail.
        sizes (B,), tail_place (B,): 1, or 0 where the head is the tail. -> (B, 2 dim) for the heads, and for the tails

    Example:
        >>> at_head, at_tail = NodeGRU(32)(states, batch.batch_num_nodes(), tail - head)
    """

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(dim))
        self.ahead, self.back = nn.GRUCell(dim, dim), nn.GRUCell(dim, dim)

    def forward(
        self, states: torch.Tensor, sizes: torch.Tensor, tail_place: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        sizes, tail_place = sizes.to(states.device), tail_place.to(states.device)
        first, inputs = sizes.cumsum(0) - sizes, (states + self.bias).relu()
        start = torch.segment_reduce(states, "max", lengths=sizes)
        at_head, at_tail = inputs.index_select(0, first), inputs.index_select(0, first + tail_place)
        apart = tail_place[:, None] > 0
        ahead_head = self.ahead(at_head, start)
        ahead_tail = self.ahead(at_tail, ahead_head)
        before_tail = self._read_back(inputs, start, first + tail_place + 1, sizes - tail_place - 1)
        back_tail = self.back(at_tail, before_tail)
        back_head = self.back(at_head, back_tail.where(apart, before_tail))
        return torch.cat([ahead_head, back_head], 1), torch.cat([ahead_tail.where(apart, ahead_head), back_tail], 1)

    def _read_back(
        self, inputs: torch.Tensor, start: torch.Tensor, first: torch.Tensor, lengths: torch.Tensor
    ) -> torch.Tensor:
        """The state after each run of `inputs`, last row first. A run joins at the step that ends it with the rest."""
        lengths, order = lengths.sort(descending=True, stable=True)
        places = torch.arange(int(lengths[0]), device=inputs.device).flip(0)[:, None]
        running = places < lengths
        steps = inputs.index_select(0, (first[order] + places)[running]).split(running.sum(1).tolist())
        start = start.index_select(0, order)
        hidden = start[:0]
        for step in steps:
            if len(step) > len(hidden):
                hidden = torch.cat([hidden, start[len(hidden) : len(step)]])
            hidden = self.back(step, hidden)
        return torch.cat([hidden, start[len(hidden) :]]).index_select(0, order.argsort())
