"""The names of a graph's entities or relations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.graph.triples import Ids


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Distinct names as they stand in the triples; a name's position is its id.

    A node table adds `labels` (readable names, which may be shared) and `types`, both "" where it has none.
    """

    kind: str
    names: pd.Index
    labels: pd.Index | None = None
    types: pd.Index | None = None

    @classmethod
    def of(cls, kind: str, names: Iterable[str] = ()) -> "Vocabulary":
        return cls(kind, pd.Index(list(names), dtype="string"))

    def __len__(self) -> int:
        return len(self.names)

    def ids(self, names: Sequence[str] | pd.Series | pd.Index) -> Ids:
        """The id of each name, or of the one entry with that label; -1 where there is none."""
        wanted = pd.Index(names, dtype="string")
        ids = self.names.get_indexer(wanted).astype(np.int64)
        if self.labels is not None and (missing := ids < 0).any():
            labelled = np.flatnonzero(~self.labels.duplicated(keep=False) & np.asarray(self.labels != "", bool))
            ids[missing] = np.append(labelled, -1)[self.labels[labelled].get_indexer(wanted[missing])]
        return ids

    def known_ids(self, names: Sequence[str] | pd.Series) -> Ids:
        """`ids`, with the error of `id` for the first name that has none."""
        ids = self.ids(names)
        if (ids < 0).any():
            self.id(pd.Index(names)[ids.argmin()])
        return ids

    def id(self, name: str) -> int:
        """The id of one name or label. The error gives the nearest names, or the ids that share the label."""
        name = str(name)
        if name in self.names:  # a lookup in a kept table, where `ids` converts all the names first
            return int(self.names.get_loc(name))
        if (found := int(self.ids([name])[0])) >= 0:
            return found
        labels = [] if self.labels is None else self.labels.tolist()
        if name and (sharing := [index for index, label in enumerate(labels) if label == name]):
            choices = ", ".join(self._with_type(index) for index in sharing[:10])
            raise KGError(f"{name!r} is the name of {len(sharing)} entities. Give one of their ids: {choices}.")
        raise unknown_name(self.kind, name, [*self.names.tolist(), *filter(None, labels)])

    def _with_type(self, index: int) -> str:
        has_type = self.types is not None and self.types[index]
        return repr(self.names[index]) + (f" ({self.types[index]})" if self.types is not None and has_type else "")

    def readable(self, ids: Ids) -> list[str]:
        """Labels where there are any, else names."""
        names = self.names[ids].tolist()
        if self.labels is None:
            return names
        return [label or name for label, name in zip(self.labels[ids].tolist(), names, strict=True)]

    def of_types(self, types: Iterable[str]) -> Ids:
        if self.types is None:
            raise KGError("This graph has no entity types. Give a node table with --nodes when training.")
        types, known = list(types), [name for name in self.types.unique() if name]
        for name in types:
            if name not in known:
                raise unknown_name("type", name, known)
        return np.flatnonzero(self.types.isin(types))

    def extended(self, names: pd.Series) -> tuple["Vocabulary", Ids]:
        """This vocabulary followed by the new ones among `names`, and the id of each of `names`.

        New names are sorted, so that no result depends on the order of a file's rows.
        """
        codes, found = pd.factorize(names.astype("string"), sort=True)
        ids = self.names.get_indexer(found).astype(np.int64) if len(self) else np.full(len(found), -1)
        new = ids < 0
        ids[new] = len(self) + np.arange(new.sum())

        def padded(column: pd.Index | None) -> pd.Index | None:
            return None if column is None else column.append(pd.Index([""] * new.sum(), dtype="string"))

        grown = Vocabulary(self.kind, self.names.append(found[new]), padded(self.labels), padded(self.types))
        return grown, ids[codes]

    def take(self, ids: Ids | slice) -> "Vocabulary":
        labels, types = (None if column is None else column[ids] for column in (self.labels, self.types))
        return Vocabulary(self.kind, self.names[ids], labels, types)

    def first(self, count: int) -> "Vocabulary":
        return self.take(slice(count))

    def described(self, nodes: pd.DataFrame) -> "Vocabulary":
        """With the `name` and `type` columns, where present, of a table that has one row for each `id`."""
        table = nodes.set_index("id").reindex(self.names).fillna("")
        labels, types = (pd.Index(table[key], dtype="string") if key in table else None for key in ("name", "type"))
        return replace(self, labels=labels, types=types)

    def to_frame(self) -> pd.DataFrame:
        """The node table that `described` takes."""
        columns = {"id": self.names, "name": self.labels, "type": self.types}
        return pd.DataFrame({key: column.array for key, column in columns.items() if column is not None})
