"""CoMPILE's last step, which reads a subgraph's nodes as a sequence."""

import torch
from torch import nn
from torch.nn import functional

from kgtoolkit.nn.messages import rows_at


class NodeGRU(nn.Module):
    """A bidirectional GRU over each subgraph's relu(state + b), started from zeros.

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
        sizes, tail_place = sizes.cpu(), tail_place.cpu()  # they steer a loop, for which a GPU would have to stop
        first, inputs = sizes.cumsum(0) - sizes, (states + self.bias).relu()
        at_head, at_tail = rows_at(inputs, first), rows_at(inputs, first + tail_place)
        apart = (tail_place[:, None] > 0).to(states.device)
        ahead_head = self.ahead(at_head)
        ahead_tail = self.ahead(at_tail, ahead_head)
        before_tail = self._read_back(inputs, first + tail_place + 1, sizes - tail_place - 1)
        back_tail = self.back(at_tail, before_tail)
        back_head = self.back(at_head, back_tail.where(apart, before_tail))
        return torch.cat([ahead_head, back_head], 1), torch.cat([ahead_tail.where(apart, ahead_head), back_tail], 1)

    def _read_back(self, inputs: torch.Tensor, first: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
        """The state after each run of `inputs`, last row first. A short run joins late, so that all end together."""
        lengths, order = lengths.sort(descending=True, stable=True)
        places = torch.arange(int(lengths[0])).flip(0)[:, None]
        running, hidden = places < lengths, inputs[:0]
        for step in rows_at(inputs, (first[order] + places)[running]).split(running.sum(1).tolist()):
            hidden = self.back(step, _with_zeros(hidden, len(step)))
        return rows_at(_with_zeros(hidden, len(order)), order.argsort())


def _with_zeros(hidden: torch.Tensor, rows: int) -> torch.Tensor:
    return hidden if len(hidden) == rows else functional.pad(hidden, (0, 0, 0, rows - len(hidden)))
