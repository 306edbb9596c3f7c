"""Ways in which train gives a test away."""

from dataclasses import dataclass

import numpy as np

from kgtoolkit.graph import Dataset, Ids, KnowledgeGraph, with_inverses
from kgtoolkit.graph.triples import expand_ranges

TWIN_SHARE = 0.8
_TWIN_FACTS = 3


@dataclass(frozen=True)
class Twin:
    """A `share` of the pairs that `relation` links are linked by `other` too: the same way round if "duplicate"."""

    relation: str
    other: str
    kind: str
    share: float

    def __str__(self) -> str:
        what = {"symmetric": "is symmetric", "inverse": "is the inverse of", "duplicate": "duplicates"}[self.kind]
        other = "" if self.kind == "symmetric" else f" {self.other}"
        return f"{self.relation} {what}{other} ({self.share:.0%} of its facts)"


def find_twins(graph: KnowledgeGraph) -> list[Twin]:
    from scipy import sparse

    size, names = graph.num_relations, graph.relations.names
    head, relation, tail = with_inverses(graph.triples[graph.triples[:, 0] != graph.triples[:, 2]], size).T
    pairs, rows = np.unique(head * graph.num_entities + tail, return_inverse=True)
    links = sparse.csc_array((np.ones(len(rows), np.int32), (rows, relation)), (len(pairs), 2 * size))
    both = (links[:, :size].T @ links).tocoo()
    shares = both.data / np.bincount(relation, minlength=size)[both.row]
    found = (both.row != both.col) & (shares >= TWIN_SHARE) & (both.data >= _TWIN_FACTS)
    return [
        Twin(
            names[one],
            names[other % size],
            "duplicate" if other < size else "symmetric" if other == one + size else "inverse",
            share,
        )
        for one, other, share in sorted(zip(both.row[found], both.col[found], shares[found].tolist(), strict=True))
    ]


def find_leaks(data: Dataset, twins: list[Twin]) -> dict[str, int]:
    graph, test = data.graph, data.test
    seen_relations = np.bincount(data.train[:, 1], minlength=graph.num_relations) > 0
    rows = {
        "valid_in_train": graph.answers.contains(data.valid),
        "test_in_train": graph.answers.contains(test),
        "test_in_valid": graph.index(data.valid).contains(test),
        "test_given_by_twin": _given_by_twins(graph, test, twins),
        "test_with_unseen_entity": (graph.degrees[test[:, [0, 2]]] == 0).any(axis=1),
        "test_with_unseen_relation": ~seen_relations[test[:, 1]],
    }
    return {leak: int(found.sum()) for leak, found in rows.items()}


def _given_by_twins(graph: KnowledgeGraph, test: Ids, twins: list[Twin]) -> np.ndarray:
    """`twins` come sorted by relation."""
    relation = graph.relations.ids([twin.relation for twin in twins])
    other = graph.relations.ids([twin.other for twin in twins])
    other += graph.num_relations * np.array([twin.kind != "duplicate" for twin in twins], bool)
    rows, twin = expand_ranges(np.searchsorted(relation, test[:, 1]), np.searchsorted(relation, test[:, 1], "right"))
    given = graph.answers.contains(np.column_stack([test[rows, 0], other[twin], test[rows, 2]]))
    return np.bincount(rows[given], minlength=len(test)) > 0
