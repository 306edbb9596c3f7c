"""A graph with its held-out splits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
import pandas as pd

from kgtoolkit.graph.answers import AnswerIndex
from kgtoolkit.graph.knowledge_graph import KnowledgeGraph, encode
from kgtoolkit.graph.triples import Ids, no_triples, triple_keys
from kgtoolkit.graph.vocabulary import Vocabulary

# In the order that names get their ids, so that dropping the test split leaves a prefix of the entities.
SPLITS = ("train", "valid", "valid_negatives", "test", "test_negatives")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """`graph` holds the training facts and the names of all splits.

    Held-out splits keep repeated rows, as published figures count them. An inductive data set has `inference`:
    another graph, over the same relations, with its own test queries. `self_split` says that the user gave one
    table, so that the held-out facts are part of their graph too.
    """

    graph: KnowledgeGraph
    valid: Ids = field(default_factory=no_triples)
    test: Ids = field(default_factory=no_triples)
    valid_negatives: Ids = field(default_factory=no_triples)
    test_negatives: Ids = field(default_factory=no_triples)
    inference: "Dataset | None" = None
    name: str = "graph"
    self_split: bool = False

    @classmethod
    def from_frames(
        cls,
        frames: Mapping[str, pd.DataFrame],
        inference: Mapping[str, pd.DataFrame] | None = None,
        *,
        name: str = "graph",
        self_split: bool = False,
    ) -> "Dataset":
        """From tables of `head`, `relation` and `tail` names, keyed by split."""
        tables = [*frames.values(), *(inference or {}).values()]
        relations, _ = Vocabulary.of("relation").extended(pd.concat([table["relation"] for table in tables]))

        def build(tables: Mapping[str, pd.DataFrame]) -> Dataset:
            entities, splits = Vocabulary.of("entity"), {}
            for split in filter(tables.__contains__, SPLITS):
                entities, _, triples = encode(tables[split], entities, relations)
                splits[split] = triples[np.argsort(triple_keys(triples, len(entities), len(relations)))]
            return cls.from_ids(entities, relations, splits, name)

        return replace(build(frames), inference=build(inference) if inference else None, self_split=self_split)

    @classmethod
    def from_ids(cls, entities: Vocabulary, relations: Vocabulary, splits: Mapping[str, Ids], name: str) -> "Dataset":
        train, valid, valid_negatives, test, test_negatives = (splits.get(split, no_triples()) for split in SPLITS)
        return cls(KnowledgeGraph(entities, relations, train), valid, test, valid_negatives, test_negatives, name=name)

    def __repr__(self) -> str:
        sizes = f"{len(self.train):,} train, {len(self.valid):,} valid, {len(self.test):,} test"
        names = f"{self.graph.num_entities:,} entities, {self.graph.num_relations:,} relations"
        return f"Dataset({self.name!r}: {sizes}; {names}{'; inductive' if self.inference else ''})"

    @property
    def train(self) -> Ids:
        return self.graph.triples

    @property
    def splits(self) -> dict[str, Ids]:
        return {split: getattr(self, split) for split in SPLITS}

    @cached_property
    def whole(self) -> KnowledgeGraph:
        """The facts of all splits as one graph."""
        return self.graph.with_triples(self.train, self.valid, self.test)

    @cached_property
    def known(self) -> AnswerIndex:
        """The facts of all splits."""
        return self.graph.index(self.train, self.valid, self.test)

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same facts in the same splits, whatever the order of rows."""
        digest = sha256()
        for vocabulary in (self.graph.entities, self.graph.relations):
            digest.update("\0".join(vocabulary.names.tolist()).encode() + b"\0\0")
        for triples in (self.train, self.valid, self.test):
            digest.update(triples.astype("<i8").tobytes() + b"/")
        if self.inference:
            digest.update(self.inference.fingerprint.encode())
        return digest.hexdigest()

    def without_test(self) -> "Dataset":
        """All that training may see: no test triple, and no entity that only the test split names."""
        seen = np.concatenate([self.train, self.valid, self.valid_negatives])[:, [0, 2]]
        graph = replace(self.graph, entities=self.graph.entities.first(int(seen.max(initial=-1)) + 1))
        return replace(self, graph=graph, test=no_triples(), test_negatives=no_triples(), inference=None)

    def described(self, nodes: pd.DataFrame) -> "Dataset":
        """With the readable names and types of a node table (`Vocabulary.described`)."""
        graph = replace(self.graph, entities=self.graph.entities.described(nodes))
        return replace(self, graph=graph, inference=self.inference and self.inference.described(nodes))
