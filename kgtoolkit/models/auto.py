"""The path ranker, with learned models' scores as further evidence where they help."""

from collections.abc import Mapping
from typing import Any, Self, cast

import numpy as np
import torch

from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.models.base import Evidence, Model, Scorer
from kgtoolkit.models.complex import ComplEx
from kgtoolkit.models.embedding import PLAIN_TRAINING, Batching, EmbeddingModel, EmbeddingScorer, EmbeddingSettings
from kgtoolkit.models.hints import LearnedHints
from kgtoolkit.models.hogrn import HoGRN
from kgtoolkit.models.path_scorer import PathScorer
from kgtoolkit.models.paths import Paths, PathsSettings, Ranker
from kgtoolkit.models.settings import Count, Size
from kgtoolkit.sampling.walks import PATHS_PER_FACT

# Both decoders are linear in the entity, which `LearnedHints` needs.
LEARNED: dict[str, tuple[type[EmbeddingModel], dict[str, Any]]] = {
    "complex": (ComplEx, {"patience": 3, "lr": 0.15}),
    "hogrn": (
        HoGRN,
        PLAIN_TRAINING
        | {"layers": 1, "negatives": 2048, "batch_size": 1024, "lr": 0.01, "averaging": 0.8, "patience": 3}
        | {"smoothing": 0.1},
    ),
}
CHOICES = ("complex", "hogrn", "complex+hogrn")

_MOST_PARAMETERS = 2**25


class AutoSettings(PathsSettings, frozen=True, kw_only=True):
    """These three are the learned models'. The ranker takes no more epochs than `paths` does by default."""

    epochs: Count = 100
    dim: Size = 256
    batching: Batching = "auto"

    @classmethod
    def from_saved(cls, saved: Mapping[str, Any]) -> Self:
        return cls.parse({"batching": PLAIN_TRAINING["batching"], **saved})


def learned_settings(name: str, dim: int, num_entities: int) -> EmbeddingSettings:
    kind, chosen = LEARNED[name]
    affordable = min(dim // (2 if kind is HoGRN else 1), max(16, _MOST_PARAMETERS // num_entities))
    settings = kind.settings_type.parse({**chosen, "dim": max(2, affordable - affordable % 2), "valid_triples": 1000})
    return cast(EmbeddingSettings, settings)


class Auto(Model):
    """`choice` is a position in CHOICES, or -1 for path evidence alone. `quality` is each learned model's own MRR."""

    settings_type = AutoSettings
    handles_new_entities = True
    uses_torch_alone = False
    default_time_limit = "290s"

    choice: torch.Tensor
    quality: torch.Tensor

    def __init__(
        self,
        num_entities: int,
        num_relations: int,
        *,
        dim: int = 256,
        max_length: int = 6,
        paths_per_fact: float = PATHS_PER_FACT,
    ) -> None:
        super().__init__()
        self.paths = Paths(num_relations, max_length=max_length, paths_per_fact=paths_per_fact)
        self.learned = torch.nn.ModuleDict()
        for name, (kind, _) in LEARNED.items():
            self.learned[name] = kind.create(num_entities, num_relations, learned_settings(name, dim, num_entities))
        self.rankers = torch.nn.ModuleDict(
            {choice: Ranker(num_relations, hints=2 * len(choice.split("+"))) for choice in CHOICES}
        )
        self.register_buffer("choice", torch.tensor(-1))
        self.register_buffer("quality", torch.zeros(len(LEARNED)))

    def part(self, name: str) -> EmbeddingModel:
        return cast(EmbeddingModel, self.learned[name])

    def ranker(self, choice: str) -> Ranker:
        return cast(Ranker, self.rankers[choice])

    def learned_scorer(self, name: str, graph: KnowledgeGraph) -> EmbeddingScorer:
        """Over the training facts, whatever `graph` holds, so that only paths depend on the graph."""
        return self.part(name).bind(graph.with_triples(self.paths.facts.numpy()))

    def bind(self, graph: KnowledgeGraph) -> "AutoScorer":
        return AutoScorer(self, graph)

    def bind_foreign(self, graph: KnowledgeGraph) -> Scorer:
        return self.paths.bind_foreign(graph)


class AutoScorer(Scorer):
    """A triple with an entity that training never saw in a fact is scored by path evidence alone."""

    weight_meaning = PathScorer.weight_meaning

    def __init__(self, model: Auto, graph: KnowledgeGraph) -> None:
        self.model, self.graph = model.eval(), graph
        self.plain = self.hinted = model.paths.bind(graph)
        self.features, self.new = self.plain.features, np.zeros(graph.num_entities, bool)
        if model.choice >= 0:
            choice = CHOICES[int(model.choice)]
            ranker, hints = (
                model.ranker(choice),
                LearnedHints([model.learned_scorer(name, graph) for name in choice.split("+")]),
            )
            self.hinted = PathScorer(ranker, self.features, hints)
            self.new = (graph.degrees > 0) & hints.untrained

    def score(self, triples: Ids) -> np.ndarray:
        scores, new = np.empty(len(triples), np.float32), self.new[triples[:, [0, 2]]].any(1)
        scores[new], scores[~new] = self.plain.score(triples[new]), self.hinted.score(triples[~new])
        return scores

    def score_all(self, queries: Ids) -> np.ndarray:
        scores = self.hinted.score_all(queries)
        if self.new.any():
            np.copyto(scores, self.plain.score_all(queries), where=self.new[queries[:, :1]] | self.new)
        return scores

    def _scorer_of(self, triple: Ids) -> PathScorer:
        return self.plain if self.new[triple[[0, 2]]].any() else self.hinted

    def evidence(self, triple: Ids, top: int) -> list[Evidence]:
        return self._scorer_of(triple).evidence(triple, top)

    def score_without(self, triple: Ids, facts: Ids) -> float:
        return self._scorer_of(triple).score_without(triple, facts)

    def vectors(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Those of the learned model that did best alone."""
        if not self.model.quality.any():
            return None
        return self.model.learned_scorer(list(LEARNED)[int(self.model.quality.argmax())], self.graph).vectors()
