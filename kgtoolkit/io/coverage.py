"""Which facts must stay in train, so that it names every entity and relation.

A fact covers three items: its head, its tail and its relation, which is numbered after the entities.
"""

import numpy as np
from numpy.typing import NDArray

from kgtoolkit.graph import Ids

_SOLVED_EXACTLY_UP_TO = 3_000


def spare_facts(triples: Ids, num_entities: int, eligible: NDArray[np.bool_], wanted: int) -> Ids:
    """Rows of `eligible` facts that can all leave together: at least `wanted`, else as many as can be found."""
    items = triples + np.array([0, num_entities, 0])
    uncovered = np.ones(items.max() + 1, bool)
    uncovered[items[~eligible]] = False
    rows = np.flatnonzero(eligible)
    items = items[rows]
    spare = np.ones(len(rows), bool)
    spare[_first_covering(items, uncovered)] = False
    if spare.sum() < wanted:
        spare = max(spare, ~_smallest_cover(items, uncovered), key=np.count_nonzero)
    return rows[spare]


def _first_rows(items: Ids, num_items: int) -> Ids:
    """The first row that holds each item, or the number of rows."""
    first = np.full(num_items, len(items))
    for column in items.T:
        np.minimum.at(first, column, np.arange(len(items)))
    return first


def _first_covering(items: Ids, uncovered: NDArray[np.bool_]) -> Ids:
    first = _first_rows(items, len(uncovered))[uncovered]
    return first[first < len(items)]


def _smallest_cover(items: Ids, uncovered: NDArray[np.bool_]) -> NDArray[np.bool_]:
    only_mention = uncovered & (np.bincount(items.ravel(), minlength=len(uncovered)) == 1)
    kept = np.asarray(only_mention[items].any(axis=1))
    uncovered = uncovered.copy()
    uncovered[items[kept]] = False
    useful = np.flatnonzero(uncovered[items].any(axis=1))
    if len(useful):
        cover = _exact_cover if len(useful) <= _SOLVED_EXACTLY_UP_TO else _matching_cover
        kept[useful[cover(items[useful], uncovered)]] = True
    return kept


def _exact_cover(items: Ids, uncovered: NDArray[np.bool_]) -> Ids:
    from scipy import optimize, sparse

    rows, slots = np.nonzero(uncovered[items])
    constraints = np.unique(items[rows, slots], return_inverse=True)[1]
    # A matrix, unlike an array, narrows its indices to the 32 bits that older releases of the solver need.
    covers = sparse.coo_matrix((np.ones(len(rows)), (constraints, rows)), (constraints.max() + 1, len(items)))
    # A limit on nodes, unlike one on time, gives the same result on every run.
    result = optimize.milp(
        np.ones(len(items)),
        integrality=1,
        bounds=(0, 1),
        constraints=optimize.LinearConstraint(covers.sign(), lb=1),
        options={"node_limit": 50},
    )
    return _matching_cover(items, uncovered) if result.x is None else np.flatnonzero(result.x > 0.5)


def _matching_cover(items: Ids, uncovered: NDArray[np.bool_]) -> Ids:
    """Facts that each cover two entities, for as long as there are any, then one fact for each item left."""
    uncovered, chosen = uncovered.copy(), []
    rows = np.arange(len(items))
    while len(rows := rows[uncovered[items[rows, 0]] & uncovered[items[rows, 2]]]):
        ends = items[rows][:, [0, 2]]
        first_at_both = (_first_rows(ends, len(uncovered))[ends] == np.arange(len(rows))[:, None]).all(axis=1)
        chosen.append(rows[first_at_both])
        uncovered[items[chosen[-1]]] = False
    return np.concatenate([*chosen, _first_covering(items, uncovered)])
