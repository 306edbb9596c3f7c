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
from kgtoolkit.graph import Dataset, Ids, KnowledgeGraph, Vocabulary
from kgtoolkit.inference.reasoner import triple_ids

Names: TypeAlias = str | Iterable[str]
Candidates: TypeAlias = str | Path | Iterable[str]  # a file of names, or the names


def count(name: str, value: int, lowest: int = 1) -> int:
    if not isinstance(value, Integral) or value < lowest:
        raise KGError(f"{name} must be a whole number, {lowest} or more, not {value!r}.")
    return int(value)


def listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def ids_of(vocabulary: Vocabulary, names: list[str]) -> Ids:
    ids = vocabulary.ids(names)
    for position in np.flatnonzero(ids < 0)[:1]:
        vocabulary.id(names[position])
    return np.unique(ids)


def ids_or_all(vocabulary: Vocabulary, names: Names | None) -> Ids:
    return np.arange(len(vocabulary)) if names is None else ids_of(vocabulary, listed(names))


def limited(pool: Ids, entities: Vocabulary, candidates: Candidates | None, types: Names | None) -> Ids:
    """Those of `pool` that are listed, and of one of the types."""
    if candidates is not None:
        names = io.read_names(candidates) if isinstance(candidates, str | Path) else listed(candidates)
        pool = np.intersect1d(pool, ids_of(entities, names))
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
    triples = triple_ids(graph, frame)
    for row, slot in np.argwhere(triples < 0)[:1]:
        (graph.relations if slot == 1 else graph.entities).id(frame.iloc[row, slot])
    return triples
