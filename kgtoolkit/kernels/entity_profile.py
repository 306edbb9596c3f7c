"""How well an entity suits a relation, judged by the relations that it has."""

import numpy as np

from kgtoolkit.kernels.compilation import Array, kernel

PROFILE_COLUMNS = 10


@kernel
def entity_profile(
    offsets: Array,
    held: Array,
    counts: Array,
    lift: Array,
    entities: Array,
    relations: Array,
    lift_rows: Array,
    own: Array,
) -> Array:
    """A row for each (entity, directed relation). Entity e has `counts` facts of the relations `held`, at offsets[e]:.

    `lift[row, a]` is the log of how much likelier the row's relation is among entities that have a. `own` is 1 to leave
    one of the entity's facts of that relation out, and 2 if that fact is a loop.
    """
    profile, num_directed = np.zeros((len(entities), PROFILE_COLUMNS), np.float32), lift.shape[1]
    for index in range(len(entities)):
        entity, relation = entities[index], relations[index]
        inverse = (relation + num_directed // 2) % num_directed
        same, opposite, degree, kinds = 0, 0, 0, 0
        highest, lowest, total, by_facts = np.float32(-np.inf), np.float32(np.inf), np.float32(0), np.float32(0)
        for slot in range(offsets[entity], offsets[entity + 1]):
            other, count = held[slot], counts[slot]
            if other == relation:
                same = count - min(own[index], 1)
                continue
            if other == inverse:
                opposite = count = count - own[index] // 2
            if count:
                value = lift[lift_rows[index], other]
                highest, lowest = max(highest, value), min(lowest, value)
                total, by_facts, degree, kinds = total + value, by_facts + count * value, degree + count, kinds + 1
        profile[index, 0], profile[index, 1] = np.log1p(np.float32(same)), same == 0
        profile[index, 2], profile[index, 3] = np.log1p(np.float32(opposite)), np.log1p(np.float32(degree + same))
        if kinds:
            profile[index, 4], profile[index, 5], profile[index, 6] = np.log1p(np.float32(kinds)), highest, lowest
            profile[index, 7], profile[index, 8], profile[index, 9] = (
                total / kinds,
                by_facts / degree,
                np.log1p(np.float32(degree)),
            )
    return profile
