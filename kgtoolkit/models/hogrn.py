"""HoGRN (arXiv 2207.07503): weight-free attention over entities, with high-order reasoning among relations."""

from functools import cached_property
from itertools import islice
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
import torch
from torch import nn

from kgtoolkit.graph import Ids, KnowledgeGraph, invert
from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.models.base import Evidence
from kgtoolkit.models.embedding import Tables, rows_of, xavier_table
from kgtoolkit.models.encoder import FOR_A_DISTANCE, EncoderModel, EncoderScorer, EncoderSettings
from kgtoolkit.models.settings import Depth, Fraction, Natural, Positive, Size, Weight
from kgtoolkit.nn import CompositionAttention, Decoder, RelationReasoning, TransE, relational_contrastive_loss
from kgtoolkit.nn.compositions import Composition, start_near_neutral
from kgtoolkit.sampling.message_graph import MessageGraph
from kgtoolkit.sampling.paths import connecting_paths

Start: TypeAlias = Literal["identity", "self-loops", "xavier"]


class HoGRNSettings(EncoderSettings, frozen=True, kw_only=True):
    """The authors' own training is in recipes/shared/hogrn-authors.toml."""

    with_decoder: ClassVar[dict[str, dict[str, Any]]] = {
        "transe": FOR_A_DISTANCE | {"final_norm": False},
        "conve": {"l2": 0.02, "score_scale": 0.2, "decoder_dropout": 0.2, "lr": 0.01},  # it regularises itself
    }
    # Two layers under strong penalties end best, but take dozens of epochs to get going, and a large graph affords few.
    on_a_large_graph: ClassVar[dict[str, Any]] = {
        "layers": 1,
        "start": "self-loops",
        "final_norm": False,
        "entity_dropout": 0.0,
        "l2": 0.01,
        "score_scale": 0.2,
    }

    l2: Weight = 0.05
    score_scale: Positive = 0.1
    layers: Depth = 2
    start: Start = "identity"
    composition: Composition = "multiply"
    reasoning: bool = True
    reasoning_blocks: Depth = 1
    reasoning_dim: Size = 200
    reason_first: bool = False
    final_norm: bool = True
    message_dropout: Fraction = 0.0
    channel_dropout: Fraction = 0.1
    mask_ratio: Fraction = 0.0
    contrastive_weight: Weight = 0.0
    temperature: Positive = 1.0
    margin_patience: Natural = 10


class HoGRN(EncoderModel):
    settings_type = HoGRNSettings

    def __init__(
        self,
        num_entities: int,
        num_relations: int,
        *,
        decoder: Decoder | None = None,
        dim: int = 128,
        layers: int = 2,
        start: Start = "identity",
        composition: Composition = "multiply",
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
        margin_patience: int = 10,
        fused: bool = True,
    ) -> None:
        def build_reasoning() -> nn.Module:
            arguments = 2 * num_relations + 1, dim, reasoning_dim, mask_ratio, channel_dropout
            blocks: list[nn.Module] = [RelationReasoning(*arguments) for _ in range(reasoning_blocks)]
            return nn.Sequential(*blocks, *[nn.LayerNorm(dim, elementwise_affine=False)] * final_norm)

        super().__init__(num_entities, num_relations, dim, decoder)
        self.self_loops = nn.ParameterList(xavier_table(1, dim) for _ in range(layers))
        self.attention = CompositionAttention(dropout=message_dropout, fused=fused, composition=composition)
        self.add_norms(layers, entity_dropout, fused)
        self.reasoning = nn.ModuleList(build_reasoning() if reasoning else nn.Identity() for _ in range(layers))
        self.reason_first, self.margin_patience = reason_first, margin_patience
        self.contrastive_weight, self.temperature = contrastive_weight, temperature
        if start != "xavier":
            self._start_near_identity(composition)
            # Without reasoning the decoder reads these same vectors, and needs them unalike.
            if start == "self-loops" or not reasoning:
                nn.init.xavier_normal_(self.relations)
        elif type(decoder) is TransE:
            self.relations.data[num_relations:] = TransE.inverse(self.relations.data[:num_relations])

    @torch.no_grad()
    def _start_near_identity(self, composition: Composition) -> None:
        """Relations let entities pass, and entities share an offset in each layer, so attention starts out positive.

        Xavier's small, centred vectors send messages so faint that batch norm's epsilon hides them for many epochs.
        """
        size = self.entities.shape[1] ** -0.5
        self.entities.normal_(0.57 * size, 0.47 * size)
        start_near_neutral(composition, self.relations, *self.self_loops)
        for norm in self.norms[:-1]:
            norm.get_parameter("bias").fill_(0.3)

    def relation_tables(self) -> list[torch.Tensor]:
        tables, relations = [], self.relations[:]
        for self_loop, reason in zip(self.self_loops, self.reasoning, strict=True):
            extended = torch.cat([relations, self_loop])
            reasoned = reason(extended)
            tables.append(reasoned if self.reason_first else extended)
            relations = reasoned[:-1]
        return [*tables, relations]

    def update(
        self, layer: int, graph: DGLGraph, entities: torch.Tensor, relations: torch.Tensor, scale: torch.Tensor
    ) -> torch.Tensor:
        return self.attention(graph, entities, relations, scale)

    def penalty(self, graph: KnowledgeGraph, tables: Tables, queries: Ids, answers: Ids) -> torch.Tensor | float:
        weight = self.contrastive_weight
        return weight * relational_contrastive_loss(tables[1], self.temperature) if weight else 0.0

    def stalled(self, epochs: int) -> None:
        due = self.margin_patience and epochs % self.margin_patience == 0
        if due and isinstance(self.decoder, TransE) and self.decoder.margin > 5:
            self.decoder.margin -= 5

    def bind(self, graph: KnowledgeGraph) -> "HoGRNScorer":
        return HoGRNScorer(self, graph)


class HoGRNScorer(EncoderScorer):
    weight_meaning = "the product of the edges' normalised attentions (HoGRN's equation 6)"
    model: HoGRN

    @cached_property
    @torch.no_grad()
    def _layer_inputs(self) -> list[Tables]:
        return list(islice(self.model.propagate(self.graph), len(self.model.norms)))

    @torch.no_grad()
    def _attention(self, steps: Ids) -> np.ndarray:
        """The |attention| of each (sender, directed relation, receiver), by layer."""
        edges = self.graph.edge_numbers(steps)
        if self.model.scaling == "authors":
            edges = (edges + len(self.graph)) % (2 * len(self.graph))
        distinct, repeated = np.unique(edges, return_inverse=True)
        block = MessageGraph.of(self.graph, self.model.scaling).of_edges(distinct)
        weights = [
            self.model.attention.edge_weights(block.graph, rows_of(entities, block.nodes), relations, block.scale)
            for entities, relations in self._layer_inputs
        ]
        return torch.stack(weights).abs().cpu().numpy()[:, repeated]

    def _flow(self, paths: Ids) -> tuple[np.ndarray, Ids]:
        """Equation 6 along paths of one length. Step i uses layer i, and steps past the last layer use that one."""
        weights = self._attention(paths.reshape(-1, 3))
        layers = np.minimum(np.arange(paths.shape[1]), len(weights) - 1)
        return weights[layers, np.arange(weights.shape[1]).reshape(paths.shape[:2])].prod(1), layers + 1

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
