"""Adagrad's step on some rows of a table, in one pass.

squares[row] += mean(gradient²)
table[row] -= rate * gradient / sqrt(squares[row])
"""

import numpy as np
from numba import prange

from kgtoolkit.kernels.compilation import PARTS, Array, part_range, threaded_kernel
from kgtoolkit.kernels.elementwise import f32

EPSILON = 1e-16


@threaded_kernel
def update_rows(table: Array, squares: Array, rows: Array, gradients: Array, rate: f32) -> None:
    """The `rows` are distinct."""
    dim = table.shape[1]
    for part in prange(PARTS):
        for position in part_range(part, len(rows)):
            row, total = np.uint64(rows[position]), f32(0)
            for i in range(dim):
                total += gradients[position, i] * gradients[position, i]
            squares[row] += total / f32(dim)
            step = rate / np.sqrt(squares[row] + f32(EPSILON))
            for i in range(dim):
                table[row, i] -= step * gradients[position, i]
