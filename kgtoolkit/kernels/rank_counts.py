"""Ranks by counting, which needs no sort."""

import numpy as np
from numba import prange

from kgtoolkit.kernels.compilation import Array, threaded_kernel


@threaded_kernel
def mean_ranks(scores: Array, rows: Array, targets: Array) -> Array:
    """1 + [scores above the target] + [scores level with it] / 2, in row `rows[i]`. NaN where the row has one."""
    ranks = np.empty(len(rows))
    for index in prange(len(rows)):
        row, target = scores[rows[index]], targets[index]
        halves, missing = np.int32(0), np.int32(target != target)
        for entity in range(len(row)):
            score = row[entity]
            halves = np.int32(halves + np.int32(score > target) + np.int32(score >= target))
            missing = np.int32(missing | np.int32(score != score))
        ranks[index] = np.nan if missing else 1 + halves / 2
    return ranks
