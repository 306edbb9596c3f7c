"""Path evidence: mined rules, and a small learned ranker over what they say of each pair."""

import math
from typing import Any

import numpy as np
import torch

from kgtoolkit.graph import KnowledgeGraph, Vocabulary
from kgtoolkit.models.base import Model, Trainable
from kgtoolkit.models.path_scorer import PathScorer
from kgtoolkit.models.settings import Count, Depth, Fraction, Natural, Positive, Settings, Size, Weight
from kgtoolkit.nn.path_ranker import PathRanker
from kgtoolkit.sampling.path_features import PathFeatures, RelationStatistics
from kgtoolkit.sampling.rules import COUNTS, Rules, mine, timely_bounds
from kgtoolkit.sampling.walks import PATHS_PER_FACT


class PathsSettings(Settings, frozen=True, kw_only=True):
    epochs: Count = 8
    lr: Positive = 0.004
    averaging: Fraction = 0.5
    batch_size: Count = 128
    dim: Size = 48
    max_length: Depth = 6
    paths_per_fact: Positive = PATHS_PER_FACT
    examples: Natural = 25_000
    candidates: Size = 40
    fit_validation: bool = True
    anchor: Weight = 0.03


class Ranker(PathRanker, Trainable):
    """The part of a model that the loop trains."""


class Paths(Model):
    """Keeps the training `facts`, and the rules mined from them, beside the ranker's weights."""

    settings_type = PathsSettings
    handles_new_entities = True
    uses_torch_alone = False

    facts: torch.Tensor
    bounds: torch.Tensor
    rule_keys: torch.Tensor
    rule_counts: torch.Tensor

    def __init__(
        self, num_relations: int, *, dim: int = 48, max_length: int = 6, paths_per_fact: float = PATHS_PER_FACT
    ) -> None:
        super().__init__()
        self.num_relations, self.max_length, self.paths_per_fact = num_relations, max_length, paths_per_fact
        self.ranker = Ranker(num_relations, dim)
        self.register_buffer("facts", torch.empty(0, 3, dtype=torch.int64))
        self.register_buffer("bounds", torch.empty(0, dtype=torch.float64))
        self.register_buffer("rule_keys", torch.empty(0, dtype=torch.int64))
        self.register_buffer("rule_counts", torch.empty(0, len(COUNTS)))

    def _load_from_state_dict(self, state_dict: dict[str, torch.Tensor], prefix: str, *arguments: Any) -> None:
        """How many facts and rules there are is known only from the stored ones."""
        for name, buffer in self.named_buffers(recurse=False):
            setattr(self, name, torch.empty_like(state_dict.get(prefix + name, buffer)))
        super()._load_from_state_dict(state_dict, prefix, *arguments)

    def _mined(self, graph: KnowledgeGraph, seconds: float = math.inf) -> Rules:
        return mine(graph, timely_bounds(graph, self.max_length, self.paths_per_fact, seconds))

    def learn_rules(self, graph: KnowledgeGraph, seconds: float = math.inf) -> None:
        rules = self._mined(graph, seconds)
        stored = graph.triples, rules.bounds, rules.keys, rules.counts
        self.facts, self.bounds, self.rule_keys, self.rule_counts = map(torch.tensor, stored)

    def features(self, graph: KnowledgeGraph) -> PathFeatures:
        facts = self.facts.numpy()
        rules = Rules(self.num_relations, self.bounds.numpy(), self.rule_keys.numpy(), self.rule_counts.numpy())
        mined = graph.answers if np.array_equal(facts, graph.triples) else graph.index(facts)
        return PathFeatures(graph, rules, RelationStatistics(facts, self.num_relations), mined)

    def bind(self, graph: KnowledgeGraph) -> PathScorer:
        return PathScorer(self.ranker, self.features(graph))

    def bind_foreign(self, graph: KnowledgeGraph) -> PathScorer:
        """Mines the rules again, over the new graph and the training graph side by side."""
        facts = np.concatenate([graph.triples, self.facts.numpy() + np.array([1, 0, 1]) * graph.num_entities])
        numbered = Vocabulary.of("entity", map(str, range(facts[:, [0, 2]].max() + 1)))
        rules = self._mined(KnowledgeGraph(numbered, graph.relations, facts))
        return PathScorer(
            self.ranker, PathFeatures(graph, rules, RelationStatistics(facts, self.num_relations), graph.answers)
        )
