"""Binds a trained model to its own graph, a grown one or another."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from kgtoolkit.errors import KGError
from kgtoolkit.evaluation.calibration import Calibration
from kgtoolkit.graph import Dataset, Ids, KnowledgeGraph, Vocabulary
from kgtoolkit.graph.triples import no_triples
from kgtoolkit.inference.reasoner import Reasoner
from kgtoolkit.models import MODELS, Model, Scorer
from kgtoolkit.training.warm_start import without_leaks

Triples: TypeAlias = Any  # a file, a DataFrame, a networkx graph or a list of (head, relation, tail)


def _ids_or_new(entities: Vocabulary, frame: pd.DataFrame) -> tuple[Vocabulary, Ids]:
    """Heads, then tails. A readable name stands for its entity; any other unknown name is a new entity."""
    names = pd.concat([frame["head"], frame["tail"]], ignore_index=True)
    ids = entities.ids(names)
    if entities.labels is not None:
        entities.known_ids(names[(ids < 0) & names.isin(entities.labels)])  # refuses a name that entities share
    grown, ids[ids < 0] = entities.extended(names[ids < 0])
    return grown, ids


@dataclass(frozen=True)
class Binder:
    name: str
    model: Model
    data: Dataset
    calibration: Calibration | None

    def reasoner(self, graph: pd.DataFrame | None = None, add: pd.DataFrame | None = None) -> Reasoner:
        """Over the run's own facts, or those of `graph`, and with those of `add`."""
        data, given = self.data, [frame for frame in (graph, add) if frame is not None]
        if given and not self.model.reads_graph:
            able = [name for name, kind in MODELS.items() if kind.reads_graph]
            raise KGError(f"A {self.name} model does not read the graph when it answers. These do: {', '.join(able)}.")
        foreign = graph is not None and self._is_foreign(graph)
        facts, parts = self._encode(given, foreign)
        own = [] if graph is not None else [data.train, *([data.valid, data.test] if data.self_split else [])]
        facts = facts.with_triples(*own, *parts)
        statuses = {} if foreign else {split: facts.index(data.splits[split]) for split in ("train", "valid", "test")}
        pool = np.arange(facts.num_entities) if graph is None else np.flatnonzero(facts.degrees)
        return Reasoner(
            self._bind(facts, foreign), statuses | {"given": facts.index(no_triples(), *parts)}, pool, self.calibration
        )

    def test_bed(self, other: Dataset | None) -> tuple[Scorer, Dataset]:
        """The scorer and splits to evaluate: those of the inference graph, where the data set has one."""
        if other is None and self.data.inference is None:
            return self.model.bind(self.data.graph), self.data
        other = other or self.data
        if other.self_split:
            other = without_leaks(other, self.data)
        other = other.inference or other
        frames = {split: other.graph.to_pandas(triples) for split, triples in other.splits.items()}
        foreign = self._is_foreign(frames["train"])
        named, parts = self._encode(list(frames.values()), foreign)
        entities = named.entities.described(other.graph.entities.to_frame()) if foreign else named.entities
        data = Dataset.from_ids(entities, named.relations, dict(zip(frames, parts, strict=True)), other.name)
        return self._bind(data.graph, foreign), data

    def _is_foreign(self, frame: pd.DataFrame) -> bool:
        """Whether most of its entities are new, so that what the model knows of entities is of no use."""
        names = pd.concat([frame["head"], frame["tail"]]).unique()
        return bool((self.data.graph.entities.ids(names) < 0).mean() > 0.5)

    def _encode(self, frames: list[pd.DataFrame], foreign: bool) -> tuple[KnowledgeGraph, list[Ids]]:
        entities = Vocabulary.of("entity") if foreign else self.data.graph.entities
        relations, parts = self.data.graph.relations, []
        for frame in frames:
            try:
                middle = relations.known_ids(frame["relation"])
            except KGError as error:
                raise KGError(f"{error} A model knows only the relations that it was trained on.") from None
            entities, ends = _ids_or_new(entities, frame)
            parts.append(np.column_stack([ends[: len(frame)], middle, ends[len(frame) :]]))
        return KnowledgeGraph(entities, relations, no_triples()), parts

    def _bind(self, graph: KnowledgeGraph, foreign: bool) -> Scorer:
        first_new = 0 if foreign else self.data.graph.num_entities
        new = first_new + np.flatnonzero(graph.degrees[first_new:])
        if len(new) and not self.model.handles_new_entities:
            able = [name for name, kind in MODELS.items() if kind.handles_new_entities]
            raise KGError(
                f"A {self.name} model knows only the entities that it was trained on, and {len(new):,} here are new,"
                f" such as {graph.entities.names[new[0]]!r}. These models answer about new ones: {', '.join(able)}."
            )
        return self.model.bind_foreign(graph) if foreign else self.model.bind(graph)
