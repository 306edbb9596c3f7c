"""A rule as one integer: its target relation, then the relations of its body, as digits from 1 in base 2M + 1.

Sorted keys are a trie in breadth-first order, since a key's parent is the key without its last digit.
"""

import numpy as np

from kgtoolkit.graph import Ids, inverse_relation
from kgtoolkit.kernels.path_walk import Trie

EVERY_BODY = Trie(np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0, np.int64))


class RuleKeys:
    def __init__(self, num_relations: int) -> None:
        self.num_relations, self.base = num_relations, 2 * num_relations + 1
        self.longest = next(length for length in range(64) if self.base ** (length + 2) >= 2**63)
        self._places = self.base ** np.arange(self.longest + 1)

    def encode(self, targets: Ids, bodies: Ids) -> Ids:
        """Bodies of one length, a row each."""
        return (np.column_stack([targets, bodies]) + 1) @ self._places[bodies.shape[1] :: -1]

    def lengths(self, keys: Ids) -> Ids:
        return np.searchsorted(self._places, keys, side="right") - 1

    def split(self, keys: Ids) -> tuple[Ids, Ids]:
        """Each rule's target, and its key were the target relation 0."""
        places = self._places[self.lengths(keys)]
        return keys // places - 1, keys % places + places

    def body(self, key: int) -> Ids:
        return key // self._places[: self.lengths(np.array([key]))[0]][::-1] % self.base - 1

    def last_steps(self, keys: Ids) -> Ids:
        return np.where(keys < self.base, -1, keys % self.base - 1)

    def inverses(self, keys: Ids) -> Ids:
        """The same rules, read from tail to head."""
        turned, rest = inverse_relation(self.split(keys)[0], self.num_relations) + 1, keys.copy()
        while (going := rest >= self.base).any():
            rest[going], last = np.divmod(rest[going], self.base)
            turned[going] = turned[going] * self.base + inverse_relation(last - 1, self.num_relations) + 1
        return turned

    def trie(self, keys: Ids) -> Trie:
        """Of distinct keys, whose positions are its entries. Node r is the root of target r."""
        levels, prefixes = [np.arange(1, self.base)], np.sort(keys)
        while len(prefixes := prefixes[prefixes >= self.base]):
            levels.append(prefixes := prefixes[np.diff(prefixes, prepend=0) != 0])
            prefixes = prefixes // self.base
        nodes = np.sort(np.concatenate(levels))
        nodes = nodes[np.diff(nodes, prepend=0) != 0]
        entry, order = np.full(len(nodes), -1), np.argsort(keys)
        entry[np.searchsorted(nodes, keys[order])] = order
        first_child = np.append(np.searchsorted(nodes // self.base, nodes), len(nodes))
        return Trie(first_child, (nodes % self.base - 1).astype(np.uint32), entry)
