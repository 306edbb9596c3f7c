"""Models with a vector for each entity: an optional encoder over the graph, then a decoder."""

from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.models.base import Model, Scorer
from kgtoolkit.models.settings import Fraction, Natural, Settings, Size
from kgtoolkit.nn import Decoder
from kgtoolkit.nn.losses import LossKind
from kgtoolkit.nn.precision import Precision

DecoderName: TypeAlias = Literal["distmult", "transe", "conve", "complex"]
Tables: TypeAlias = tuple[torch.Tensor, torch.Tensor]

_TRIPLES_AT_ONCE = 4096


class EmbeddingSettings(Settings, frozen=True, kw_only=True):
    dim: Size = 128
    loss: LossKind = "binary"
    smoothing: Fraction = 0.1
    negatives: Natural = 0
    precision: Precision = "auto"
    fused: bool = True


def xavier_table(rows: int, dim: int) -> nn.Parameter:
    return nn.Parameter(nn.init.xavier_normal_(torch.empty(rows, dim)))


class EmbeddingModel(Model):
    """Vectors for entities, and for relations and their inverses. A subclass with an encoder overrides `encode`."""

    def __init__(self, num_entities: int, num_relations: int, dim: int, decoder: Decoder) -> None:
        super().__init__()
        self.entities, self.relations = xavier_table(num_entities, dim), xavier_table(2 * num_relations, dim)
        self.bias = nn.Parameter(torch.zeros(num_entities), requires_grad=decoder.has_entity_bias)
        self.decoder = decoder

    def initial_entities(self, graph: KnowledgeGraph) -> torch.Tensor:
        """The entity table, with a zero vector for each entity that training never saw."""
        unseen = graph.num_entities - len(self.entities)
        return functional.pad(self.entities, (0, 0, 0, unseen)) if unseen else self.entities

    def encode(self, graph: KnowledgeGraph) -> Tables:
        """The entity and relation vectors that the decoder reads."""
        return self.initial_entities(graph), self.relations

    def penalty(self, graph: KnowledgeGraph, tables: Tables, queries: Ids, answers: Ids) -> torch.Tensor | float:
        """What is added to a batch's loss."""
        return 0.0

    def query_vectors(self, tables: Tables, queries: Ids) -> torch.Tensor:
        entity, relation = torch.tensor(queries.T, device=self.device)
        return self.decoder.query(tables[0].index_select(0, entity), tables[1].index_select(0, relation))

    def bind(self, graph: KnowledgeGraph) -> "EmbeddingScorer":
        return EmbeddingScorer(self, graph)


class EmbeddingScorer(Scorer):
    """Encodes the graph once."""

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
            queries, answers = self.model.query_vectors(self.tables, batch[:, :2]), torch.tensor(batch[:, 2])
            compared = self.model.decoder.compare(queries, self.tables[0][answers]) + self.bias[answers]
            scores[start : start + len(batch)] = compared.cpu().numpy()
        return scores

    @torch.no_grad()
    def score_all(self, queries: Ids) -> np.ndarray:
        vectors = self.model.query_vectors(self.tables, queries)
        return self.model.decoder.compare_all(vectors, self.tables[0], torch.float32).add_(self.bias).cpu().numpy()

    def vectors(self) -> tuple[np.ndarray, np.ndarray]:
        return self.tables[0].cpu().numpy(), self.tables[1].cpu().numpy()

    def score_without(self, triple: Ids, facts: Ids) -> float:
        return float(self.model.bind(self.graph.without(facts)).score(triple[None])[0])
