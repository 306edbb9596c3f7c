"""From what callers give to ids and tables."""

from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from kgtoolkit import io
from kgtoolkit.api.binding import Triples
from kgtoolkit.errors import KGError
from kgtoolkit.graph import COLUMNS, Dataset, Ids, KnowledgeGraph, Vocabulary

Names: TypeAlias = str | Iterable[str]
Candidates: TypeAlias = str | Path | Iterable[str]  # a file of names, or the names


def count(name: str, value: int, lowest: int = 1) -> int:
    if not isinstance(value, Integral) or value < lowest:
        raise KGError(f"{name} must be a whole number, {lowest} or more, not {value!r}.")
    return int(value)


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def ids_or_all(vocabulary: Vocabulary, names: Names | None) -> Ids:
    return np.arange(len(vocabulary)) if names is None else np.unique(vocabulary.known_ids(listed(names)))


def limited(pool: Ids, entities: Vocabulary, candidates: Candidates | None, types: Names | None) -> Ids:
    """Those of `pool` that are listed, and of one of the types."""
    if candidates is not None:
        names = io.read_names(candidates) if isinstance(candidates, str | Path) else listed(candidates)
        pool = np.intersect1d(pool, entities.known_ids(names))
    if types is not None:
        pool = np.intersect1d(pool, entities.of_types(listed(types)))
    if not len(pool):
        raise KGError("The limits on candidates leave no entity.")
    return pool


def facts_table(source: Triples, known: KnowledgeGraph) -> pd.DataFrame:
    """The facts to reason over. Of a folder of splits, they are its inference graph or its train split."""
    if isinstance(source, str | Path) and Path(source).is_dir():
        source = io.load(source)
    if isinstance(source, Dataset):
        source = source.inference or source
        source = source.whole if source.self_split else source.graph
    return source.to_pandas() if isinstance(source, KnowledgeGraph) else io.read_triples(source, graph=known)


def known_triples(source: Triples, graph: KnowledgeGraph) -> Ids:
    """Rows whose every name the graph must have."""
    frame = io.read_triples(source, graph=graph)
    slots = zip((graph.entities, graph.relations, graph.entities), COLUMNS, strict=True)
    return np.column_stack([vocabulary.known_ids(frame[column]) for vocabulary, column in slots])
