"""What every model offers: bound to a graph, it gives a scorer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
import torch

from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.models.settings import Settings
from kgtoolkit.sampling.path_features import PathFeatures

_SCORES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Evidence:
    """A path between a triple's ends that its model relies on.

    `steps` has a row of (from, directed relation, to) for each step from head to tail. `layers` says which layer's
    attention each step uses; `confidence` and `support` are those of the rule that the path follows.
    """

    steps: Ids
    weight: float
    confidence: float | None = None
    support: int | None = None
    layers: tuple[int, ...] | None = None


class Scorer(ABC):
    """A model bound to a graph. Higher is more plausible. Relations are directed: (t, r⁻¹, h) asks for a head."""

    weight_meaning: ClassVar[str] = ""
    costly: ClassVar[bool] = False  # whether scoring every entity for a query takes more than milliseconds
    alike_from_both_ends: ClassVar[bool] = True  # whether (t, r⁻¹, h) has the score of (h, r, t)
    graph: KnowledgeGraph
    features: PathFeatures | None = None  # of a model that has rules

    @abstractmethod
    def score(self, triples: Ids) -> np.ndarray:
        """(n, 3) -> (n,)"""

    def score_all(self, queries: Ids) -> np.ndarray:
        """Rows of (entity, relation) -> (queries, entities)"""
        count = self.graph.num_entities
        triples = np.column_stack([queries.repeat(count, axis=0), np.tile(np.arange(count), len(queries))])
        return self.score(triples).reshape(len(queries), count)

    def score_in_batches(self, queries: Ids) -> Iterator[tuple[Ids, np.ndarray]]:
        """`score_all` in bounded memory, as (rows of `queries`, their scores). One relation's queries go together."""
        order = np.lexsort(queries.T)
        for start in range(0, len(order), self.queries_at_once):
            rows = order[start : start + self.queries_at_once]
            yield rows, self.score_all(queries[rows])

    @property
    def queries_at_once(self) -> int:
        return max(1, _SCORES_AT_ONCE // self.graph.num_entities)

    def evidence(self, triple: Ids, top: int) -> list[Evidence]:
        """The `top` paths that bear most on a triple's score, strongest first."""
        return []

    def vectors(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A row for each entity, and one for each directed relation, if the model has such."""
        return None

    @abstractmethod
    def score_without(self, triple: Ids, facts: Ids) -> float:
        """The triple's score, were the graph to lack `facts`."""


class Trainable(torch.nn.Module):
    """What the training loop fits: a model, or a part of one."""

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        """Called before each epoch, counted from 1."""

    def stalled(self, epochs: int) -> None:
        """Called after each epoch that did not improve on validation, with the length of the stall."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class Model(Trainable, ABC):
    settings_type: ClassVar[type[Settings]]
    reads_graph: ClassVar[bool] = True
    handles_new_entities: ClassVar[bool] = False
    uses_torch_alone: ClassVar[bool] = True  # so that it can move to a GPU, and be trained by several processes
    default_time_limit: ClassVar[str | None] = None

    @classmethod
    def create(cls, num_entities: int, num_relations: int, settings: Settings, **parts: Any) -> Self:
        """Calls the constructor with the sizes, settings and `parts` that it names."""
        values = {"num_entities": num_entities, "num_relations": num_relations, **settings.to_dict(), **parts}
        return cls(**{name: values[name] for name in signature(cls).parameters if name in values})

    @abstractmethod
    def bind(self, graph: KnowledgeGraph) -> Scorer:
        """A scorer for the current weights, which puts the model in evaluation mode."""

    def bind_foreign(self, graph: KnowledgeGraph) -> Scorer:
        """The same for a graph of other entities, whose ids have nothing to do with those of training."""
        return self.bind(graph)
