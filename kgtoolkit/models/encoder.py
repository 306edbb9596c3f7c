"""Models whose layers pass messages over the graph before a decoder reads the vectors."""

from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
import torch
from torch import nn

from kgtoolkit import team
from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.models.embedding import (
    EmbeddingModel,
    EmbeddingScorer,
    EmbeddingSettings,
    SoftmaxSettings,
    Step,
    Tables,
    is_large,
    rows_of,
)
from kgtoolkit.models.settings import Count, Depth, Fraction, Share, Size, Weight
from kgtoolkit.nn import ComplEx, ConvE, Decoder, DistMult, NormDropout, RotatE, TransE, TuckER
from kgtoolkit.sampling.message_graph import Block, MessageGraph, Scaling

DecoderName: TypeAlias = Literal["distmult", "transe", "conve", "complex", "rotate", "tucker"]

# A distance suffers from dropout, and from a batch in which every head is also a wrong answer.
FOR_A_DISTANCE = {"l2": 0.0, "entity_dropout": 0.0, "both_directions": False, "batch_size": 1024, "hidden_share": 0.3}

_EDGES_AT_ONCE = 2**19
_NO_FACTS = np.empty(0, np.int64)


class EncoderSettings(SoftmaxSettings, frozen=True, kw_only=True):
    with_decoder: ClassVar[dict[str, dict[str, Any]]] = {
        "transe": FOR_A_DISTANCE | {"score_scale": 0.2},
        "conve": {"score_scale": 0.5, "decoder_dropout": 0.2, "lr": 0.01},
    }
    on_a_large_graph: ClassVar[dict[str, Any]] = {}

    l2: Weight = 0.02
    hidden_share: Share = 0.5
    fanout: Count = 10
    layers: Depth = 1
    scaling: Scaling = "paper"
    entity_dropout: Fraction = 0.2
    decoder: DecoderName = "distmult"
    margin: Weight = 40.0
    filters: Size = 16
    kernel_size: Size = 3
    core_dim: Size = 32
    feature_dropout: Fraction = 0.0
    decoder_dropout: Fraction = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.decoder in ("complex", "rotate"):
            self.require_even_dim(f"The {self.decoder} decoder")

    @classmethod
    def suited_defaults(cls, given: Mapping[str, Any], graph: KnowledgeGraph | None) -> Mapping[str, Any]:
        large = graph is not None and is_large(graph, with_layers=True)
        return (cls.on_a_large_graph if large else {}) | cls.with_decoder.get(given.get("decoder", ""), {})

    def new_decoder(self) -> Decoder:
        match self.decoder:
            case "conve":
                return ConvE(self.dim, self.filters, self.kernel_size, self.feature_dropout, self.decoder_dropout)
            case "tucker":
                return TuckER(self.dim, self.core_dim, self.decoder_dropout)
            case "transe" | "rotate":
                return (TransE if self.decoder == "transe" else RotatE)(self.margin, self.fused)
        return ComplEx() if self.decoder == "complex" else DistMult()


class EncoderModel(EmbeddingModel):
    """A subclass gives `update`, and `relation_tables` if its layers read or change relation vectors.

    It gets full-graph and mini-batch training, and inference in bounded memory.
    """

    settings_type: ClassVar[type[EmbeddingSettings]] = EncoderSettings
    reads_graph = True
    scaling: Scaling = "paper"
    after_norm: ClassVar[nn.Module] = nn.Identity()  # each layer's activation
    norms: nn.ModuleList

    def __init__(self, num_entities: int, num_relations: int, dim: int, decoder: Decoder | None = None) -> None:
        super().__init__(num_entities, num_relations, dim, decoder or DistMult())

    def add_norms(self, layers: int, dropout: float, fused: bool = True) -> None:
        """Batch norm and dropout after each layer. This also sets how many layers there are."""
        self.norms = nn.ModuleList(NormDropout(self.entities.shape[1], dropout, fused) for _ in range(layers))

    @classmethod
    def create(cls, num_entities: int, num_relations: int, settings: Any, **parts: Any) -> Self:
        model = super().create(num_entities, num_relations, settings, decoder=settings.new_decoder(), **parts)
        model.scaling = settings.scaling
        return model

    @abstractmethod
    def update(
        self, layer: int, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor, scale: torch.Tensor
    ) -> torch.Tensor:
        """A layer's new vectors for the destinations of a graph or block, before batch norm."""

    def relation_tables(self) -> list[torch.Tensor]:
        """What each layer reads, and then what the decoder does."""
        return [self.relations] * (len(self.norms) + 1)

    def _layer(self, layer: int, *inputs: Any) -> torch.Tensor:
        return self.after_norm(self.norms[layer](self.update(layer, *inputs)))

    def propagate(self, graph: KnowledgeGraph, hidden: Ids = _NO_FACTS) -> Iterator[Tables]:
        """The tables that each layer reads, and then the decoder's. A large graph is evaluated in chunks."""
        messages, entities = MessageGraph.of(graph, self.scaling), self.initial_entities(graph)
        (*tables, last), scale = self.relation_tables(), messages.scale_without(hidden)
        for layer, relations in enumerate(tables):
            yield entities, relations
            if self.training or messages.flat.num_edges() <= _EDGES_AT_ONCE:
                entities = self._layer(layer, messages.flat, entities, relations, scale)
                continue
            updated, done = torch.empty_like(entities), 0
            for block in messages.chunks(_EDGES_AT_ONCE, hidden):
                rows = self._layer(layer, block.graph, rows_of(entities, block.nodes), relations, block.scale)
                updated[done : (done := done + len(rows))] = rows
            entities = updated
        yield entities, last

    def encode(self, graph: KnowledgeGraph, hidden: Ids = _NO_FACTS) -> Tables:
        """The `hidden` rows of the graph's triples send no messages."""
        return deque(self.propagate(graph, hidden), maxlen=1).pop()

    def encode_blocks(self, blocks: list[Block], entities: torch.Tensor) -> Tables:
        """From the vectors of the first block's nodes to those of the last one's destinations."""
        *tables, last = self.relation_tables()
        for layer, (block, relations) in enumerate(zip(blocks, tables, strict=True)):
            entities = self._layer(layer, block.graph, entities, relations, block.scale)
        return entities, last

    def encode_step(self, graph: KnowledgeGraph, step: Step) -> Tables:
        if not step.mini_batch:
            entities, relations = self.encode(graph, step.hidden)
            return rows_of(entities, step.entities), relations
        assert step.entities is not None
        mine = step.entities[team.share(len(step.entities))]
        blocks = MessageGraph.of(graph, self.scaling).sample(mine, len(self.norms), step.fanout, step.hidden, step.rng)
        entities, relations = self.encode_blocks(blocks, rows_of(self.entities, blocks[0].nodes, sparse=True))
        return team.joined(entities, len(step.entities)), relations

    def bind(self, graph: KnowledgeGraph) -> "EncoderScorer":
        return EncoderScorer(self, graph)


class EncoderScorer(EmbeddingScorer):
    model: EncoderModel

    @torch.no_grad()
    def score_without(self, triple: Ids, facts: Ids) -> float:
        """The facts send no messages, but degrees still count them, as when training hides a fact.

        Vectors are fitted to their degrees, so lower ones would move the score far more than the facts' messages do.
        """
        model, graph, (ends, (head, tail)) = self.model, self.graph, np.unique(triple[::2], return_inverse=True)
        hidden = graph.edge_numbers(facts[graph.answers.contains(facts)]) % len(graph)
        blocks = MessageGraph.of(graph, model.scaling).around(ends, len(model.norms), hidden, _EDGES_AT_ONCE)
        if blocks is None:
            return float(self._decode(model.encode(graph, hidden), self.bias, triple[None])[0])
        tables = model.encode_blocks(blocks, rows_of(model.initial_entities(graph), blocks[0].nodes))
        return float(self._decode(tables, rows_of(self.bias, ends), np.array([[head, triple[1], tail]]))[0])
