"""The objective of models that score many entities for a query at once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from kgtoolkit import team
from kgtoolkit.evaluation.protocols import sample_rows
from kgtoolkit.graph import Dataset, Ids, KnowledgeGraph, with_inverses
from kgtoolkit.models.embedding import EmbeddingModel, EmbeddingSettings, Step, is_large, rows_of
from kgtoolkit.nn import one_against_all_loss
from kgtoolkit.nn.precision import product_type
from kgtoolkit.training.objectives import Objective
from kgtoolkit.training.row_adagrad import RowAdagrad

_MINI_BATCH_NEGATIVES = 256
_EDGE_NUMBERS_A_SECOND, _PRODUCTS_A_SECOND = 2e8, 2e10  # of one core
_LEAST_VALID, _MOST_VALID_SCORES = 100, 5 * 10**8  # so that validation takes seconds on any graph
# An epoch of fewer steps moves the vectors too little to make up for a whole epoch's decay.
_LEAST_STEPS_TO_DECAY_OVER = 32


@dataclass(frozen=True)
class Plan:
    """The shape of a step: so many `queries` against so many `candidates`, which may be a sample."""

    mini_batch: bool
    samples: bool
    queries: int
    candidates: int

    @classmethod
    def of(cls, graph: KnowledgeGraph, settings: EmbeddingSettings, reads_graph: bool) -> "Plan":
        count, softmax = graph.num_entities, settings.loss == "softmax"
        large = is_large(graph, reads_graph)
        mini_batch = settings.batching == "mini-batch" or (settings.batching == "auto" and softmax and large)
        queries = min(settings.batch_size * (1 + (softmax and settings.both_directions)), 2 * len(graph))
        # Always as many, since each new shape of a matrix product costs the time to plan it.
        sample = queries + (settings.negatives or mini_batch * _MINI_BATCH_NEGATIVES)
        samples = mini_batch or (softmax and settings.negatives > 0 and 2 * sample < count)
        return cls(mini_batch, samples, queries, min(sample, count) if samples else count)


class OneAgainstAll(Objective):
    """Scores every entity for each query, or a sample of `negatives` that stands in for them.

    Under the binary loss an example is a distinct query with all its answers. Under softmax it is one fact, asked in
    one direction or in both.
    """

    def __init__(self, model: EmbeddingModel, data: Dataset, settings: EmbeddingSettings, seed: int) -> None:
        super().__init__(data, settings, seed)
        self.model, self.settings, graph = model, settings, data.graph
        self.dtype = product_type(settings.precision, model.device)
        self.plan = Plan.of(graph, settings, model.reads_graph)
        self.queries = graph.answers.queries() if settings.loss == "binary" else None
        self.size = len(graph) * (2 - settings.both_directions) if self.queries is None else len(self.queries)
        self.row_optimizer = RowAdagrad([model.entities, model.bias], settings.lr) if self.plan.mini_batch else None
        self.valid = sample_rows(self.valid, max(_LEAST_VALID, _MOST_VALID_SCORES // graph.num_entities), seed)
        encoded = (graph.num_entities + 2 * len(graph)) * getattr(settings, "layers", 0)
        scores = 2 * len(self.valid) * graph.num_entities
        self.validation_seconds = settings.dim * (encoded / _EDGE_NUMBERS_A_SECOND + scores / _PRODUCTS_A_SECOND)

    def loss(self, examples: Ids, rng: np.random.Generator) -> torch.Tensor:
        model, settings = self.model, self.settings
        queries, rows, answers = self._batch(examples)
        hides = settings.hidden_share and model.reads_graph and self.queries is None
        hidden = examples[rng.random(len(examples)) < settings.hidden_share] if hides else examples[:0]
        needed, chosen, correction = None, None, torch.zeros(())
        if self.plan.samples:
            chosen, correction = self._candidates(answers, rng)
            local, needed = pd.factorize(np.concatenate([chosen, queries[:, 0], answers]))
            asking, answers = np.split(local[len(chosen) :], [len(queries)])
            queries = np.column_stack([asking, queries[:, 1]])
        step = Step(needed, hidden % len(self.graph), self.plan.mini_batch, getattr(settings, "fanout", 0), rng)
        tables = model.encode_step(self.graph, step)
        entities = tables[0] if chosen is None else tables[0][: len(chosen)]
        bias = rows_of(model.bias, chosen, self.plan.mini_batch) - correction

        mine = team.share(len(queries))
        vectors, own = model.query_vectors(tables, queries[mine]), (mine.start <= rows) & (rows < mine.stop)
        scores = model.decoder.compare_all(vectors, entities, self.dtype)
        targets = rows[own] - mine.start, answers[own]
        loss = one_against_all_loss(scores, bias, *targets, settings.loss, settings.smoothing, settings.fused)
        penalty = model.penalty(self.graph, tables, queries, answers)
        if weight := settings.l2 * settings.score_scale:
            loss = loss + weight * _mean_square(vectors)
            penalty = penalty + weight * _mean_square(rows_of(tables[0], np.unique(answers)))
        return loss * (len(vectors) / len(queries)) + penalty / team.size()

    def _batch(self, examples: Ids) -> tuple[Ids, Ids, Ids]:
        """The queries, and their answers as (row of the query, entity)."""
        if self.queries is not None:
            return self.queries[examples], *self.graph.answers.answers(self.queries[examples])
        turned, facts = np.divmod(examples, len(self.graph))
        triples = with_inverses(self.graph.triples[facts], self.graph.num_relations)
        if not self.settings.both_directions:
            triples = triples[np.arange(len(facts)) + turned * len(facts)]
        return triples[:, :2], np.arange(len(triples)), triples[:, 2]

    def _candidates(self, answers: Ids, rng: np.random.Generator) -> tuple[Ids, torch.Tensor]:
        """The batch's answers and some random entities, with the log of each one's chance of being among them."""
        count, distinct = self.graph.num_entities, np.unique(answers)
        drawn = rng.choice(count, self.plan.candidates, replace=False)
        chosen = np.concatenate([distinct, drawn[~np.isin(drawn, distinct)]])[: self.plan.candidates]
        never_an_answer = (1 - self.graph.degrees[chosen] / (2 * len(self.graph))) ** len(answers)
        never_drawn = (count - len(chosen)) / max(count - len(distinct), 1)
        return chosen, torch.tensor(np.log1p(-never_an_answer * never_drawn)).to(self.model.bias)

    @torch.no_grad()
    def tend(self, steps: int, steps_in_epoch: int) -> None:
        if self.row_optimizer:
            self.row_optimizer.fade(steps / steps_in_epoch)
        if decay := self.settings.entity_decay:
            self.model.entities.mul_((1 - decay) ** (steps / max(steps_in_epoch, _LEAST_STEPS_TO_DECAY_OVER)))


def _mean_square(vectors: torch.Tensor) -> torch.Tensor:
    return vectors.square().sum() / len(vectors)
