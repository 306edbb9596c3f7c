"""A sample of each row's entities that can stand in for all of them in a sum."""

import numpy as np

from kgtoolkit.kernels.compilation import Array, kernel

_ROUNDS = 5


@kernel
def weighted_sample(weights: Array, size: int, phases: Array) -> tuple[Array, Array]:
    """Systematic sampling. Gives up to `size` distinct columns a row, and each one's chance: min(1, weight / cut).

    Unused places have an infinite chance, and so no weight.
    """
    chosen, chances = np.zeros((len(weights), size), np.int64), np.full((len(weights), size), np.inf, np.float32)
    for index in range(len(weights)):
        row, cut = weights[index], np.float32(np.inf)
        for _ in range(_ROUNDS):  # the cut falls towards the one at which the chances sum to `size`
            light, certain = np.float32(0), np.int32(0)
            for column in range(len(row)):
                light += row[column] if row[column] < cut else np.float32(0)
                certain = np.int32(certain + np.int32(row[column] >= cut))
            if light == 0 or certain >= size:
                break
            cut = np.float32(light / (size - certain))
        filled, position, scale = 0, phases[index], np.float32(1) / cut
        for column in range(len(row)):
            chance = min(row[column] * scale, np.float32(1))
            position += chance
            if position >= 1 and filled < size:
                chosen[index, filled], chances[index, filled] = column, chance
                position, filled = position - 1, filled + 1
    return chosen, chances
