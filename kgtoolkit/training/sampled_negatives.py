"""The objective of models that score one triple at a time."""

import numpy as np
import torch
from torch.nn import functional

from kgtoolkit import team
from kgtoolkit.evaluation import Metrics, evaluate
from kgtoolkit.graph import Dataset, Ids, KnowledgeGraph, invert
from kgtoolkit.models import Model
from kgtoolkit.models.subgraph import SubgraphModel, SubgraphSettings
from kgtoolkit.nn import hinge_loss
from kgtoolkit.sampling.negatives import corrupt_tails
from kgtoolkit.training.objectives import Objective

_THINNED_COPIES = 12
_LONGEST_WALK = 3


def thinned_copies(graph: KnowledgeGraph, most: float, seed: int) -> list[KnowledgeGraph]:
    """The graph, then copies that lack a growing share of its facts, up to `most`. New entities often have few."""
    rng, shares = np.random.default_rng(seed), np.linspace(0, most, _THINNED_COPIES)
    return [graph, *(graph.with_triples(graph.triples[rng.random(len(graph)) >= share]) for share in shares if share)]


def walk_ends(graph: KnowledgeGraph, starts: Ids, rng: np.random.Generator) -> Ids:
    """Where random walks of one to three steps end. Each start must have a fact."""
    (offsets, _, neighbours), ends = graph.adjacency, starts
    lengths = rng.integers(1, _LONGEST_WALK + 1, len(starts))
    for step in range(_LONGEST_WALK):
        ends = np.where(step < lengths, neighbours[rng.integers(offsets[ends], offsets[ends + 1])], ends)
    return ends


class SampledNegatives(Objective):
    """Scores each fact against a few triples that have another head, or another tail."""

    def __init__(self, model: SubgraphModel, data: Dataset, settings: SubgraphSettings, seed: int) -> None:
        super().__init__(data, settings, seed)
        self.model, self.settings, self.size = model, settings, len(data.train)
        self.pool = np.arange(data.graph.num_entities)
        self.thinned = thinned_copies(data.graph, settings.thinning, seed)

    def loss(self, examples: Ids, rng: np.random.Generator) -> torch.Tensor:
        facts, settings = self.data.train[examples], self.settings
        facts = np.where(rng.random((len(facts), 1)) < 0.5, facts, invert(facts, self.graph.num_relations))
        wrong = self._negatives(facts.repeat(settings.negatives, axis=0), rng)
        # A fact's negatives follow it, so that they can share the search around the entity that they keep.
        triples = np.concatenate([facts[:, None], wrong.reshape(len(facts), -1, 3)], axis=1)
        # Were a fact left in its negatives' subgraphs, it would give them away, as no held-out fact can.
        hidden = facts.repeat(1 + settings.negatives, axis=0) if settings.hide_facts else None
        graph = self.thinned[rng.integers(len(self.thinned))]
        triples, mine = triples.reshape(-1, 3), team.share(len(facts) * (1 + settings.negatives))
        scores = self.model(graph, triples[mine], None if hidden is None else hidden[mine])
        return self._pair_loss(team.joined(scores, len(triples)).view(len(facts), -1).T) / team.size()

    def _pair_loss(self, scores: torch.Tensor) -> torch.Tensor:
        """The first row holds the facts' scores, and the others their negatives'."""
        settings = self.settings
        if settings.loss == "hinge":
            # Every fact against every negative of the batch, as in GraIL's code: scores then compare across queries.
            return hinge_loss(scores[0], scores[1:].reshape(-1, 1), settings.margin)
        return (functional.softplus(-scores[0]) + functional.softplus(scores[1:]).mean(0)).sum()

    def _negatives(self, facts: Ids, rng: np.random.Generator) -> Ids:
        """A tail drawn from all entities is seldom near the head, where the wrong answers that rank high are."""
        wrong = corrupt_tails(facts, self.graph.answers, self.pool, rng)
        rows = np.flatnonzero(rng.random(len(facts)) < self.settings.near_negatives)
        near = np.column_stack([facts[rows, :2], walk_ends(self.graph, facts[rows, 0], rng)])
        usable = ~self.graph.answers.contains(near)
        wrong[rows[usable]] = near[usable]
        return wrong

    def validate(self, model: Model) -> Metrics | None:
        """By the sampled protocol, whose cost does not grow with the number of entities."""
        if not len(self.valid):
            return None
        return evaluate(model.bind(self.graph), self.valid, self.data.known, "sampled", seed=self.seed)
