"""Models with a vector for each entity, and a decoder that scores triples from such vectors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from kgtoolkit.errors import KGError
from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.models.base import Model, Scorer
from kgtoolkit.models.settings import Count, Fraction, Natural, Positive, Settings, Share, Size, Weight
from kgtoolkit.nn import Decoder
from kgtoolkit.nn.losses import LossKind
from kgtoolkit.nn.precision import Precision

Batching: TypeAlias = Literal["auto", "full-graph", "mini-batch"]
Tables: TypeAlias = tuple[torch.Tensor, torch.Tensor]

# Each device that speeds up training, turned off. A run saved without these settings was trained so.
PLAIN_TRAINING = {
    "least_steps": 1,
    "both_directions": False,
    "hidden_share": 0.0,
    "l2": 0.0,
    "entity_decay": 0.0,
    "score_scale": 1.0,
    "batching": "full-graph",
    "start": "xavier",
}

_TRIPLES_AT_ONCE = 4096
_MOST_SCORES_AT_ONCE = 2**26
_MOST_WHOLE_ENTITIES = 50_000


def is_large(graph: KnowledgeGraph, with_layers: bool) -> bool:
    """Whether mini-batches are faster. In layers, two facts cost as much as one entity, and the scores half of all."""
    count = graph.num_entities
    return max(count, (count + with_layers * len(graph) / 2) / 2) > _MOST_WHOLE_ENTITIES


class EmbeddingSettings(Settings, frozen=True, kw_only=True):
    dim: Size = 128
    loss: LossKind = "binary"
    smoothing: Fraction = 0.1
    negatives: Natural = 0
    both_directions: bool = False
    hidden_share: Share = 0.0
    l2: Weight = 0.0
    entity_decay: Fraction = 0.0
    score_scale: Positive = 1.0
    batching: Batching = "full-graph"
    precision: Precision = "auto"
    fused: bool = True

    def __post_init__(self) -> None:
        if self.batching == "mini-batch" and self.loss == "binary":
            raise KGError("The binary loss scores every entity, so it has no mini-batches. Use loss=softmax.")

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> Self:
        return cls.parse({key: off for key, off in PLAIN_TRAINING.items() if key in cls.__struct_fields__} | {**saved})

    def require_even_dim(self, user: str) -> None:
        if self.dim % 2:
            raise KGError(f"{user} needs an even dim.")


class SoftmaxSettings(EmbeddingSettings, frozen=True, kw_only=True):
    """The training that most models learn fastest under."""

    epochs: Count = 150
    patience: Count = 25
    batch_size: Count = 512
    least_steps: Count = 8
    lr: Positive = 0.007
    averaging: Fraction = 0.85
    loss: LossKind = "softmax"
    smoothing: Fraction = 0.0
    negatives: Natural = 256
    both_directions: bool = True
    entity_decay: Fraction = 0.15
    batching: Batching = "auto"


@dataclass(frozen=True)
class Step:
    """What a training step needs encoded: `entities`, or all if None, without the `hidden` rows of the graph's triples.

    A mini-batch names its entities, and reads at most `fanout` edges into each. Nothing in it may cost as much as the
    whole graph, and the entity table's gradient is sparse.
    """

    entities: Ids | None
    hidden: Ids
    mini_batch: bool
    fanout: int
    rng: np.random.Generator


def xavier_table(rows: int, dim: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_normal_(torch.empty(rows, dim)))


def rows_of(table: torch.Tensor, ids: Ids | None, sparse: bool = False) -> torch.Tensor:
    """`sparse` gives the table a gradient that holds those rows alone."""
    if ids is None:
        return table[:]
    index = torch.tensor(ids, device=table.device)
    if not sparse:
        return table.index_select(0, index)
    return (
        table.gather(0, index, sparse_grad=True)
        if table.dim() == 1
        else functional.embedding(index, table, sparse=True)
    )


class EmbeddingModel(Model):
    """Vectors for entities, and for relations and their inverses, which the decoder reads as they are."""

    settings_type: ClassVar[type[EmbeddingSettings]]
    reads_graph: ClassVar[bool] = False

    def __init__(
        self, num_entities: int, num_relations: int, dim: int, decoder: Decoder, entity_dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.entities, self.relations = xavier_table(num_entities, dim), xavier_table(2 * num_relations, dim)
        self.bias = nn.Parameter(torch.zeros(num_entities), requires_grad=decoder.has_entity_bias)
        self.decoder, self.entity_dropout = decoder, entity_dropout

    @classmethod
    def create(cls, num_entities: int, num_relations: int, settings: Any, **parts: Any) -> Self:
        model = super().create(num_entities, num_relations, settings, **parts)
        model.decoder.scale = settings.score_scale
        return model

    def initial_entities(self, graph: KnowledgeGraph) -> torch.Tensor:
        """The entity table, with a zero vector for each entity that training never saw."""
        unseen = graph.num_entities - len(self.entities)
        return functional.pad(self.entities, (0, 0, 0, unseen)) if unseen else self.entities

    def encode(self, graph: KnowledgeGraph) -> Tables:
        """The entity and relation vectors that the decoder reads."""
        return self.initial_entities(graph), self.relations

    def encode_step(self, graph: KnowledgeGraph, step: Step) -> Tables:
        """The same in training, with a row for each of the step's entities."""
        entities, relations = self.encode(graph)
        rows = rows_of(entities, step.entities, step.mini_batch and entities is self.entities)
        return functional.dropout(rows, self.entity_dropout, self.training), relations

    def penalty(self, graph: KnowledgeGraph, tables: Tables, queries: Ids, answers: Ids) -> torch.Tensor | float:
        """What is added to a batch's loss. Entities are given as rows of `tables`."""
        return 0.0

    def query_vectors(self, tables: Tables, queries: Ids) -> torch.Tensor:
        return self.decoder.query(rows_of(tables[0], queries[:, 0]), rows_of(tables[1], queries[:, 1]))

    def bind(self, graph: KnowledgeGraph) -> "EmbeddingScorer":
        return EmbeddingScorer(self, graph)


class EmbeddingScorer(Scorer):
    """Encodes the graph once."""

    alike_from_both_ends = False

    @torch.no_grad()
    def __init__(self, model: EmbeddingModel, graph: KnowledgeGraph) -> None:
        self.model, self.graph = model.eval(), graph
        entities, relations = model.encode(graph)
        self.tables = entities.detach(), relations.detach()
        self.bias = functional.pad(model.bias, (0, graph.num_entities - len(model.bias)), value=float(model.bias.min()))

    @torch.no_grad()
    def score(self, triples: Ids) -> np.ndarray:
        scores = np.empty(len(triples), np.float32)
        for start in range(0, len(triples), _TRIPLES_AT_ONCE):
            batch = triples[start : start + _TRIPLES_AT_ONCE]
            scores[start : start + len(batch)] = self._decode(self.tables, self.bias, batch)
        return scores

    def _decode(self, tables: Tables, bias: torch.Tensor, triples: Ids) -> np.ndarray:
        """Entities are given as rows of `tables` and of `bias`."""
        queries, answers = self.model.query_vectors(tables, triples[:, :2]), triples[:, 2]
        return (self.model.decoder.compare(queries, rows_of(tables[0], answers)) + rows_of(bias, answers)).cpu().numpy()

    @torch.no_grad()
    def score_all(self, queries: Ids) -> np.ndarray:
        vectors = self.model.query_vectors(self.tables, queries)
        return self.model.decoder.compare_all(vectors, self.tables[0], torch.float32).add_(self.bias).cpu().numpy()

    @property
    def queries_at_once(self) -> int:
        """Enough that a large table is not read again for every few queries."""
        return max(super().queries_at_once, min(64, _MOST_SCORES_AT_ONCE // self.graph.num_entities))

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        return self.tables[0].cpu().numpy(), self.tables[1].cpu().numpy()

    def score_without(self, triple: Ids, facts: Ids) -> float:
        return float(self.model.bind(self.graph.without(facts)).score(triple[None])[0])
