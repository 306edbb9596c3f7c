"""HoGRN (arXiv 2207.07503): weight-free attention over entities, with high-order reasoning among relations."""

from collections.abc import Iterator
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import nn

from kgtoolkit.errors import KGError
from kgtoolkit.graph import Ids, KnowledgeGraph, invert
from kgtoolkit.graph.conversion import flat_graph
from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.graph.triples import triple_keys
from kgtoolkit.models.base import Evidence
from kgtoolkit.models.embedding import (
    DecoderName,
    EmbeddingModel,
    EmbeddingScorer,
    EmbeddingSettings,
    Tables,
    xavier_table,
)
from kgtoolkit.models.settings import Count, Depth, Fraction, Natural, Positive, Size, Weight
from kgtoolkit.nn import (
    ComplEx,
    CompositionAttention,
    ConvE,
    Decoder,
    DistMult,
    NormDropout,
    RelationReasoning,
    TransE,
    relational_contrastive_loss,
)
from kgtoolkit.nn.composition_attention import Scaling
from kgtoolkit.nn.losses import LossKind
from kgtoolkit.sampling.paths import connecting_paths

_FLAT_GRAPHS: WeakKeyDictionary[KnowledgeGraph, dict[Scaling, DGLGraph]] = WeakKeyDictionary()


class HoGRNSettings(EmbeddingSettings, frozen=True, kw_only=True):
    """The defaults learn a small graph in seconds. The paper's training is in recipes/shared/hogrn.toml."""

    epochs: Count = 150
    patience: Count = 40
    lr: Positive = 0.01
    averaging: Fraction = 0.8
    loss: LossKind = "softmax"
    layers: Depth = 1
    decoder: DecoderName = "distmult"
    scaling: Scaling = "paper"
    reasoning: bool = True
    reasoning_blocks: Depth = 1
    reasoning_dim: Size = 200
    reason_first: bool = False
    final_norm: bool = True
    message_dropout: Fraction = 0.0
    entity_dropout: Fraction = 0.2
    channel_dropout: Fraction = 0.1
    mask_ratio: Fraction = 0.0
    contrastive_weight: Weight = 0.0
    temperature: Positive = 1.0
    margin: Weight = 40.0
    margin_patience: Natural = 10
    filters: Size = 32
    kernel_size: Size = 3
    feature_dropout: Fraction = 0.0
    decoder_dropout: Fraction = 0.1

    def __post_init__(self) -> None:
        if self.decoder == "complex" and self.dim % 2:
            raise KGError("The complex decoder needs an even dim.")


class HoGRN(EmbeddingModel):
    settings_type = HoGRNSettings

    def __init__(
        self,
        num_entities: int,
        num_relations: int,
        *,
        dim: int = 128,
        layers: int = 1,
        decoder: DecoderName = "distmult",
        scaling: Scaling = "paper",
        reasoning: bool = True,
        reasoning_blocks: int = 1,
        reasoning_dim: int = 200,
        reason_first: bool = False,
        final_norm: bool = True,
        message_dropout: float = 0.0,
        entity_dropout: float = 0.2,
        channel_dropout: float = 0.1,
        mask_ratio: float = 0.0,
        contrastive_weight: float = 0.0,
        temperature: float = 1.0,
        margin: float = 40.0,
        margin_patience: int = 10,
        filters: int = 32,
        kernel_size: int = 3,
        feature_dropout: float = 0.0,
        decoder_dropout: float = 0.1,
        fused: bool = True,
    ) -> None:
        def build_decoder() -> Decoder:
            if decoder == "conve":
                return ConvE(dim, filters, kernel_size, feature_dropout, decoder_dropout)
            if decoder == "transe":
                return TransE(margin, fused)
            return {"distmult": DistMult, "complex": ComplEx}[decoder]()

        def build_reasoning() -> nn.Module:
            arguments = 2 * num_relations + 1, dim, reasoning_dim, mask_ratio, channel_dropout
            blocks: list[nn.Module] = [RelationReasoning(*arguments) for _ in range(reasoning_blocks)]
            return nn.Sequential(*blocks, *[nn.LayerNorm(dim, elementwise_affine=False)] * final_norm)

        super().__init__(num_entities, num_relations, dim, build_decoder())
        self.self_loops = nn.ParameterList(xavier_table(1, dim) for _ in range(layers))
        self.attention = CompositionAttention(scaling, message_dropout, fused)
        self.norms = nn.ModuleList(NormDropout(dim, entity_dropout, fused) for _ in range(layers))
        self.reasoning = nn.ModuleList(build_reasoning() if reasoning else nn.Identity() for _ in range(layers))
        self.reason_first, self.margin_patience = reason_first, margin_patience
        self.contrastive_weight, self.temperature = contrastive_weight, temperature
        if decoder == "transe":
            self.relations.data[num_relations:] = -self.relations.data[:num_relations]

    def message_graph(self, graph: KnowledgeGraph) -> DGLGraph:
        """The extended triple set, flat. In the authors' code it is the head that receives under a relation."""
        flat, scaling = _FLAT_GRAPHS.setdefault(graph, {}), self.attention.scaling
        if scaling not in flat:
            triples = graph.extended_triples()
            flat[scaling] = flat_graph(triples[:, ::-1] if scaling == "authors" else triples, graph.num_entities)
        return flat[scaling]

    def propagate(self, graph: KnowledgeGraph) -> Iterator[tuple[Tables, Tables]]:
        """For each layer: the tables that its attention reads, and the tables that it passes on."""
        flat, entities, relations = self.message_graph(graph), self.initial_entities(graph), self.relations[:]
        for self_loop, reason, norm in zip(self.self_loops, self.reasoning, self.norms, strict=True):
            extended = torch.cat([relations, self_loop])
            reasoned = reason(extended)
            inputs = entities, reasoned if self.reason_first else extended
            entities, relations = norm(self.attention(flat, *inputs)), reasoned[:-1]
            yield inputs, (entities, relations)

    def encode(self, graph: KnowledgeGraph) -> Tables:
        *_, (_, tables) = self.propagate(graph)
        return tables

    def penalty(self, graph: KnowledgeGraph, tables: Tables, queries: Ids, answers: Ids) -> torch.Tensor | float:
        weight = self.contrastive_weight
        return weight * relational_contrastive_loss(tables[1], self.temperature) if weight else 0.0

    def stalled(self, epochs: int) -> None:
        due = self.margin_patience and epochs % self.margin_patience == 0
        if due and isinstance(self.decoder, TransE) and self.decoder.margin > 5:
            self.decoder.margin -= 5

    def bind(self, graph: KnowledgeGraph) -> "HoGRNScorer":
        return HoGRNScorer(self, graph)


class HoGRNScorer(EmbeddingScorer):
    weight_meaning = "the product of the edges' normalised attentions (HoGRN's equation 6)"
    model: HoGRN

    @cached_property
    @torch.no_grad()
    def _attention(self) -> tuple[Ids, np.ndarray]:
        """The sorted keys of (sender, directed relation, receiver), and each one's |attention| by layer."""
        flat, count = self.model.message_graph(self.graph), 2 * len(self.graph)
        weights = [self.model.attention.edge_weights(flat, *inputs) for inputs, _ in self.model.propagate(self.graph)]
        edges = self.graph.extended_triples()[:count]
        if self.model.attention.scaling == "authors":
            edges = invert(edges, self.graph.num_relations)
        keys = self._keys(edges)
        order = np.argsort(keys)
        return keys[order], torch.stack(weights).abs().cpu().numpy()[:, order]

    def _keys(self, steps: Ids) -> Ids:
        return triple_keys(steps, self.graph.num_entities, 2 * self.graph.num_relations)

    def _flow(self, paths: Ids) -> tuple[np.ndarray, Ids]:
        """Equation 6 along paths of one length. Step i uses layer i, and steps past the last layer use that one."""
        keys, weights = self._attention
        layers = np.minimum(np.arange(paths.shape[1]), len(weights) - 1)
        positions = np.searchsorted(keys, self._keys(paths.reshape(-1, 3))).reshape(paths.shape[:2])
        return weights[layers, positions].prod(1), layers + 1

    def evidence(self, triple: Ids, top: int) -> list[Evidence]:
        """Each path counts in the direction, head to tail or tail to head, in which more flows along it."""
        found = []
        for paths in connecting_paths(self.graph, triple, max(3, len(self.model.norms))):
            reverse = invert(paths[:, ::-1].reshape(-1, 3), self.graph.num_relations).reshape(paths.shape)
            (onward, layers), (back, _) = self._flow(paths), self._flow(reverse)
            weights = np.maximum(onward, back)
            for index in np.argsort(-weights, kind="stable")[: min(top, np.count_nonzero(weights))]:
                used = layers if onward[index] >= back[index] else layers[::-1]
                found.append(Evidence(paths[index], float(weights[index]), layers=tuple(used.tolist())))
        return sorted(found, key=lambda path: -path.weight)[:top]
