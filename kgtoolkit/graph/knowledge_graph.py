"""A set of facts over named entities and relations."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from kgtoolkit.graph import conversion
from kgtoolkit.graph.answers import AnswerIndex
from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.graph.triples import (
    Ids,
    as_stored,
    distinct,
    group_offsets,
    self_loop_relation,
    triple_keys,
    with_inverses,
)
from kgtoolkit.graph.vocabulary import Vocabulary

if TYPE_CHECKING:
    import networkx as nx


class Adjacency(NamedTuple):
    """Facts and inverses by source: entity e owns offsets[e]:offsets[e + 1], sorted by relation, then neighbour."""

    offsets: Ids
    relation: np.ndarray
    neighbour: np.ndarray


def encode(frame: pd.DataFrame, entities: Vocabulary, relations: Vocabulary) -> tuple[Vocabulary, Vocabulary, Ids]:
    """The ids of a table of names, row for row, with the vocabularies grown to hold them."""
    entities, ends = entities.extended(pd.concat([frame["head"], frame["tail"]], ignore_index=True))
    relations, middle = relations.extended(frame["relation"])
    return entities, relations, np.column_stack([ends[: len(frame)], middle, ends[len(frame) :]])


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeGraph:
    """`triples` holds one row of (head, relation, tail) ids for each distinct fact, sorted."""

    entities: Vocabulary
    relations: Vocabulary
    triples: Ids

    def __post_init__(self) -> None:
        object.__setattr__(self, "triples", distinct(self.triples, self.num_entities, self.num_relations))

    def __len__(self) -> int:
        return len(self.triples)

    def __repr__(self) -> str:
        return f"KnowledgeGraph({len(self):,} facts, {self.num_entities:,} entities, {self.num_relations:,} relations)"

    @property
    def num_entities(self) -> int:
        return len(self.entities)

    @property
    def num_relations(self) -> int:
        return len(self.relations)

    @cached_property
    def answers(self) -> AnswerIndex:
        return self.index(self.triples)

    @cached_property
    def adjacency(self) -> Adjacency:
        edges = distinct(with_inverses(self.triples, self.num_relations), self.num_entities, 2 * self.num_relations)
        offsets = group_offsets(edges[:, 0], self.num_entities)
        return Adjacency(offsets, edges[:, 1].astype(np.int32), edges[:, 2].astype(np.int32))

    @cached_property
    def degrees(self) -> Ids:
        """How many facts each entity is the head or the tail of."""
        return np.bincount(self.triples[:, [0, 2]].ravel(), minlength=self.num_entities)

    def index(self, *triples: Ids) -> AnswerIndex:
        """An index of any triples over this graph's names."""
        return AnswerIndex(np.concatenate(triples), self.num_entities, self.num_relations)

    def with_triples(self, *triples: Ids) -> "KnowledgeGraph":
        """A graph of other facts over the same names."""
        return KnowledgeGraph(self.entities, self.relations, np.concatenate(triples))

    def without(self, triples: Ids) -> "KnowledgeGraph":
        return self.with_triples(self.triples[~self.index(triples).contains(self.triples)])

    def edge_numbers(self, steps: Ids) -> Ids:
        """The rows of `extended_triples` that these facts and inverses are."""
        stored = triple_keys(as_stored(steps, self.num_relations), self.num_entities, self.num_relations)
        return np.searchsorted(self._keys, stored) + len(self) * (steps[:, 1] >= self.num_relations)

    @cached_property
    def _keys(self) -> Ids:
        return triple_keys(self.triples, self.num_entities, self.num_relations)

    def extended_triples(self) -> Ids:
        """Facts, inverses and self-loops: equation 1 of the HoGRN paper."""
        nodes = np.arange(self.num_entities)
        loops = np.column_stack([nodes, np.full_like(nodes, self_loop_relation(self.num_relations)), nodes])
        return np.concatenate([with_inverses(self.triples, self.num_relations), loops])

    @classmethod
    def from_pandas(cls, frame: pd.DataFrame) -> "KnowledgeGraph":
        """From clean `head`, `relation` and `tail` columns. `kgtoolkit.load` takes any other table."""
        return cls(*encode(frame, Vocabulary.of("entity"), Vocabulary.of("relation")))

    @classmethod
    def from_networkx(cls, graph: "nx.Graph") -> "KnowledgeGraph":
        return cls.from_pandas(conversion.networkx_to_frame(graph))

    @classmethod
    def from_dgl(cls, graph: DGLGraph) -> "KnowledgeGraph":
        return cls.from_pandas(conversion.dgl_to_frame(graph))

    def to_pandas(self, triples: Ids | None = None) -> pd.DataFrame:
        """The facts, or other `triples`, in names."""
        head, relation, tail = (self.triples if triples is None else triples).T
        entities, relations = self.entities.names.array, self.relations.names.array
        return pd.DataFrame({"head": entities[head], "relation": relations[relation], "tail": entities[tail]})

    def to_networkx(self) -> "nx.MultiDiGraph":
        """One edge a fact, with the relation as its key and its `relation` attribute."""
        return conversion.frame_to_networkx(self.to_pandas())

    def to_dgl(self) -> DGLGraph:
        """The extended triple set as a heterograph, with relation ids in `edata["relation"]`."""
        return conversion.heterograph(self.extended_triples(), self.entities, self.relations)
