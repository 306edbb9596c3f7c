"""How well an entity suits a relation, judged by the relations that it has."""

import numpy as np

from kgtoolkit.kernels.compilation import Array, inlined, kernel

PROFILE_COLUMNS = 10

_TABLED = 64


@inlined
def _log1p(count: int, table: Array) -> float:
    return table[count] if count < len(table) else np.log1p(np.float32(count))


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
    of_relations: Array,
) -> Array:
    """A row for each (entity, directed relation). Entity e has `counts` facts of the relations `held`, at offsets[e]:.

    `lift[row, a]` is the log of how much likelier the row's relation is among entities that have a. `own` is 1 to leave
    one of the entity's facts of that relation out, and 2 if that fact is a loop. The relation's row of `of_relations`
    ends the profile.
    """
    profile, num_directed = (
        np.zeros((len(entities), PROFILE_COLUMNS + of_relations.shape[1]), np.float32),
        lift.shape[1],
    )
    logs = np.empty(_TABLED, np.float32)
    for count in range(_TABLED):
        logs[count] = _log1p(count, logs[:0])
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
        profile[index, 0], profile[index, 1] = _log1p(same, logs), same == 0
        profile[index, 2], profile[index, 3] = _log1p(opposite, logs), _log1p(degree + same, logs)
        if kinds:
            profile[index, 4], profile[index, 5], profile[index, 6] = _log1p(kinds, logs), highest, lowest
            profile[index, 7], profile[index, 8] = total / kinds, by_facts / degree
            profile[index, 9] = _log1p(degree, logs)
        for column in range(of_relations.shape[1]):
            profile[index, PROFILE_COLUMNS + column] = of_relations[relation, column]
    return profile
