"""An optimizer for tables of which a step touches few rows."""

from collections.abc import Sequence
from typing import Any

import torch

# As many steps in an epoch as the dense `lr` is tuned for: Adam's steps add up like a random walk.
_RATE_OVER_DENSE = 32**0.5
_KEPT_AFTER_AN_EPOCH = 0.5


class RowAdagrad(torch.optim.Optimizer):
    """Adagrad with one sum of squares for each row, which fades by the epoch.

    A row then moves as far in an epoch whatever the size of the graph, and the state is one number an entity, where
    Adam's is two vectors.
    """

    def __init__(self, tables: Sequence[torch.Tensor], lr: float) -> None:
        super().__init__(tables, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for table in group["params"]:
            if table.grad is None:
                continue
            # A step's rows are distinct already, and `coalesce` would sort and copy them.
            rows, values = table.grad._indices()[0], table.grad._values().reshape(table.grad._nnz(), -1)
            if not self.state[table]:
                self.state[table]["squares"] = table.new_zeros(len(table))
            squares = self.state[table]["squares"].index_add_(0, rows, values.norm(dim=1).square_() / values.shape[1])
            rates = (squares[rows] + 1e-16).rsqrt_().mul_(-_RATE_OVER_DENSE * group["lr"])
            table.view(len(table), -1).index_add_(0, rows, values.mul_(rates[:, None]))

    def fade(self, epochs: float) -> None:
        for state in self.state.values():
            state["squares"] *= _KEPT_AFTER_AN_EPOCH**epochs
