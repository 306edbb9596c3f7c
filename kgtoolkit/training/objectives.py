"""What differs between models in training: the examples, their loss, and how progress is judged."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch

from kgtoolkit.evaluation import Metrics, evaluate
from kgtoolkit.evaluation.protocols import sample_rows
from kgtoolkit.graph import Dataset, Ids, with_inverses
from kgtoolkit.models import Settings
from kgtoolkit.models.embedding import EmbeddingModel, EmbeddingSettings
from kgtoolkit.nn import one_against_all_loss
from kgtoolkit.nn.precision import product_type


class Objective(ABC):
    """`size` examples, which the loop shuffles and cuts into batches."""

    size: int

    def __init__(self, data: Dataset, settings: Settings, seed: int) -> None:
        self.data, self.graph, self.seed = data, data.graph, seed
        self.valid = sample_rows(data.valid, settings.valid_triples, seed)

    @abstractmethod
    def loss(self, examples: Ids, rng: np.random.Generator) -> torch.Tensor: ...

    def validate(self, model: Any) -> Metrics | None:
        """Validation figures, of which "mrr" selects the best epoch. None where there is no validation split."""
        return evaluate(model.bind(self.graph), self.valid, self.data.known) if len(self.valid) else None


class OneAgainstAll(Objective):
    """Scores every entity for each query.

    Under the binary loss an example is a distinct query with all its answers; under softmax it is one fact, and
    `negatives` lets a sample stand in for the entities of a large graph.
    """

    def __init__(self, model: EmbeddingModel, data: Dataset, settings: EmbeddingSettings, seed: int) -> None:
        super().__init__(data, settings, seed)
        self.model, self.settings = model, settings
        self.dtype = product_type(settings.precision, model.device)
        binary = settings.loss == "binary"
        self.examples = data.graph.answers.queries() if binary else with_inverses(data.train, data.graph.num_relations)
        self.size = len(self.examples)

    def loss(self, examples: Ids, rng: np.random.Generator) -> torch.Tensor:
        model, settings, batch = self.model, self.settings, self.examples[examples]
        queries = batch[:, :2]
        binary = settings.loss == "binary"
        rows, answers = self.graph.answers.answers(queries) if binary else (np.arange(len(batch)), batch[:, 2])
        tables = model.encode(self.graph)
        entities, bias, columns = tables[0], model.bias[:], answers
        if not binary and settings.negatives and 2 * (settings.negatives + settings.batch_size) < len(entities):
            entities, bias, columns = self._sampled(entities, answers, rng)
        scores = model.decoder.compare_all(model.query_vectors(tables, queries), entities, self.dtype)
        loss = one_against_all_loss(scores, bias, rows, columns, settings.loss, settings.smoothing, settings.fused)
        return loss + model.penalty(self.graph, tables, queries, answers)

    def _sampled(
        self, entities: torch.Tensor, answers: Ids, rng: np.random.Generator
    ) -> tuple[torch.Tensor, torch.Tensor, Ids]:
        """The batch's answers and some random entities. Each one's bias makes up for its chance of being among them."""
        # Always as many, since each new shape of a matrix product costs the time to plan it.
        size, distinct = self.settings.negatives + self.settings.batch_size, np.unique(answers)
        drawn = rng.choice(len(entities), min(size, len(entities)), replace=False)
        chosen = np.concatenate([distinct, drawn[~np.isin(drawn, distinct)]])[:size]
        never_an_answer = (1 - self.graph.degrees[chosen] / self.size) ** len(answers)
        chance = 1 - never_an_answer * (1 - (len(chosen) - len(distinct)) / (len(entities) - len(distinct)))
        ids = torch.tensor(chosen, device=entities.device)
        bias = self.model.bias.index_select(0, ids) - torch.tensor(np.log(chance)).to(entities)
        return entities.index_select(0, ids), bias, np.searchsorted(distinct, answers)
