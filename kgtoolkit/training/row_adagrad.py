"""An optimizer for tables of which a step touches few rows."""

from collections.abc import Sequence
from typing import Any

import torch

from kgtoolkit.kernels.compilation import array, fits_kernels
from kgtoolkit.kernels.elementwise import f32
from kgtoolkit.kernels.row_update import EPSILON, update_rows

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

    def updates(self, parameter: torch.Tensor) -> bool:
        return any(parameter is table for table in self.param_groups[0]["params"])

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        rate = _RATE_OVER_DENSE * group["lr"]
        for table in group["params"]:
            if table.grad is None:
                continue
            # A step's rows are distinct already, and `coalesce` would sort and copy them.
            rows, values = table.grad._indices()[0], table.grad._values().reshape(table.grad._nnz(), -1)
            if not self.state[table]:
                self.state[table]["squares"] = table.new_zeros(len(table))
            matrix, squares = table.view(len(table), -1), self.state[table]["squares"]
            if fits_kernels(table):
                update_rows(*map(array, (matrix, squares, rows, values)), f32(rate))
            else:
                squares.index_add_(0, rows, values.square().mean(1))
                matrix.index_add_(0, rows, values * (squares[rows, None] + EPSILON).rsqrt(), alpha=-rate)

    def fade(self, epochs: float) -> None:
        for state in self.state.values():
            state["squares"] *= _KEPT_AFTER_AN_EPOCH**epochs
