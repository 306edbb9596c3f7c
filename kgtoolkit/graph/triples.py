"""Arrays of (head, relation, tail) ids, and the arithmetic of relation ids.

With M relations, r + M is the inverse of r and 2M is the self-loop. Ids below 2M are called directed relations.
"""

from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from kgtoolkit.errors import KGError

Ids: TypeAlias = NDArray[np.int64]
RelationIds = TypeVar("RelationIds", int, Ids)

COLUMNS = ["head", "relation", "tail"]


def no_triples() -> Ids:
    return np.empty((0, 3), np.int64)


def inverse_relation(relation: RelationIds, num_relations: int) -> RelationIds:
    return (relation + num_relations) % (2 * num_relations)


def self_loop_relation(num_relations: int) -> int:
    return 2 * num_relations


def invert(triples: Ids, num_relations: int) -> Ids:
    """The same facts, read from tail to head."""
    return np.column_stack([triples[:, 2], inverse_relation(triples[:, 1], num_relations), triples[:, 0]])


def with_inverses(triples: Ids, num_relations: int) -> Ids:
    return np.concatenate([triples, invert(triples, num_relations)])


def as_stored(triples: Ids, num_relations: int) -> Ids:
    """Triples over directed relations, with the inverse ones turned the right way round."""
    return np.where(triples[:, 1:2] < num_relations, triples, invert(triples, num_relations))


def triple_keys(triples: Ids, num_entities: int, num_relations: int) -> Ids:
    """One integer a triple, in the triples' own sort order."""
    if num_entities**2 * num_relations >= 2**63:
        raise KGError(f"{num_entities:,} entities with {num_relations:,} relations are more than can be indexed.")
    return (triples[:, 0] * num_relations + triples[:, 1]) * num_entities + triples[:, 2]


def distinct_keys(triples: Ids, num_entities: int, num_relations: int) -> Ids:
    """The sorted keys of the distinct triples."""
    keys = np.sort(triple_keys(triples, num_entities, num_relations))
    # Several times faster than np.unique, which hashes first.
    return keys[np.diff(keys, prepend=-1) != 0]


def distinct(triples: Ids, num_entities: int, num_relations: int) -> Ids:
    """Sorted, without repeats."""
    pairs, tails = np.divmod(distinct_keys(triples, num_entities, num_relations), max(num_entities, 1))
    return np.column_stack([*np.divmod(pairs, max(num_relations, 1)), tails])


def group_offsets(groups: Ids, num_groups: int) -> Ids:
    """Where each group starts, and the last one ends, once the items are sorted by group."""
    return np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=num_groups))])


def expand_ranges(starts: Ids, stops: Ids) -> tuple[Ids, Ids]:
    """Every position in the ranges, as (which range, position)."""
    sizes = stops - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (stops - np.cumsum(sizes))[owners]
