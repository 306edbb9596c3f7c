"""The objective of models that score one triple at a time."""

import numpy as np
import torch
from torch.nn import functional

from kgtoolkit.evaluation import Metrics, evaluate
from kgtoolkit.graph import Dataset, Ids, invert
from kgtoolkit.models import Model
from kgtoolkit.models.mines import MINES, MINESSettings
from kgtoolkit.nn import hinge_loss
from kgtoolkit.sampling.negatives import corrupt_tails
from kgtoolkit.training.objectives import Objective


class SampledNegatives(Objective):
    """Scores each fact against a few triples that have another head, or another tail."""

    def __init__(self, model: MINES, data: Dataset, settings: MINESSettings, seed: int) -> None:
        super().__init__(data, settings, seed)
        self.model, self.settings, self.size = model, settings, len(data.train)
        self.pool = np.arange(data.graph.num_entities)

    def loss(self, examples: Ids, rng: np.random.Generator) -> torch.Tensor:
        facts, settings = self.data.train[examples], self.settings
        facts = np.where(rng.random((len(facts), 1)) < 0.5, facts, invert(facts, self.graph.num_relations))
        wrong = corrupt_tails(facts.repeat(settings.negatives, axis=0), self.graph.answers, self.pool, rng)
        # A fact's negatives follow it, so that they can share the search around the entity that they keep.
        triples = np.concatenate([facts[:, None], wrong.reshape(len(facts), -1, 3)], axis=1)
        # Were a fact left in its negatives' subgraphs, it would give them away, as no held-out fact can.
        hidden = facts.repeat(1 + settings.negatives, axis=0) if settings.hide_facts else None
        scores = self.model(self.graph, triples.reshape(-1, 3), hidden).view(len(facts), -1).T
        if settings.loss == "hinge":
            # Every fact against every negative of the batch, as in GraIL's code: scores then compare across queries.
            return hinge_loss(scores[0], scores[1:].reshape(-1, 1), settings.margin)
        return (functional.softplus(-scores[0]) + functional.softplus(scores[1:]).mean(0)).sum()

    def validate(self, model: Model) -> Metrics | None:
        """By the sampled protocol, whose cost does not grow with the number of entities."""
        if not len(self.valid):
            return None
        return evaluate(model.bind(self.graph), self.valid, self.data.known, "sampled", seed=self.seed)
