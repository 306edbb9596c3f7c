"""Other models' scores, as further evidence for the path ranker."""

from typing import Protocol

import numpy as np
import torch

from kgtoolkit.graph import Ids, inverse_relation
from kgtoolkit.graph.triples import as_stored, invert
from kgtoolkit.models.embedding import EmbeddingScorer

HINT_SCALE = 0.5


class Hints(Protocol):
    """Scores that must not depend on the end from which a triple is asked."""

    def of(self, triples: Ids) -> torch.Tensor:
        """(triples, hints)"""

    def of_all(self, queries: Ids) -> torch.Tensor:
        """(hints, queries, entities)"""


class NoHints:
    def __init__(self, num_entities: int) -> None:
        self.num_entities = num_entities

    def of(self, triples: Ids) -> torch.Tensor:
        return torch.empty(len(triples), 0)

    def of_all(self, queries: Ids) -> torch.Tensor:
        return torch.empty(0, len(queries), self.num_entities)


class LearnedHints:
    """Two hints from each scorer: its score for a fact's tail given the head, and for its head given the tail.

    An entity with no training fact gets zeros, since its vector depends only on which split happens to name it.
    """

    def __init__(self, scorers: list[EmbeddingScorer]) -> None:
        self.scorers, self.graph = scorers, scorers[0].graph
        self.untrained = self.graph.degrees == 0

    def of(self, triples: Ids) -> torch.Tensor:
        stored = as_stored(triples, self.graph.num_relations)
        ways = stored, invert(stored, self.graph.num_relations)
        scores = np.column_stack([scorer.score(way) for scorer in self.scorers for way in ways])
        scores[self.untrained[triples[:, [0, 2]]].any(1)] = 0
        return HINT_SCALE * torch.from_numpy(scores)

    @torch.no_grad()
    def of_all(self, queries: Ids) -> torch.Tensor:
        hints = torch.empty(len(self.scorers), 2, len(queries), self.graph.num_entities)
        entity, inverse = (
            torch.tensor(queries[:, 0]),
            torch.tensor(inverse_relation(queries[:, 1], self.graph.num_relations)),
        )
        turned = torch.tensor(queries[:, 1] >= self.graph.num_relations)
        for scorer, pair in zip(self.scorers, hints, strict=True):
            (entities, relations), decoder = scorer.tables, scorer.model.decoder
            onward = scorer.model.query_vectors(scorer.tables, queries)
            # Every entity's own query about this one, as one product: the decoder's transpose applied to this entity.
            with torch.enable_grad():
                probe = torch.zeros_like(onward, requires_grad=True)
                (back,) = torch.autograd.grad(
                    (decoder.query(probe, relations[inverse]) * entities[entity]).sum(), probe
                )
            vectors = torch.where(turned[:, None], torch.stack([back, onward]), torch.stack([onward, back]))
            torch.mm(HINT_SCALE * vectors.flatten(0, 1), entities.T, out=pair.flatten(0, 1))
            for table, ranks_candidates in zip(pair, (~turned, turned), strict=True):
                share = HINT_SCALE * ranks_candidates
                table.addr_(share, scorer.bias).add_(((HINT_SCALE - share) * scorer.bias[entity])[:, None])
        hints[..., np.flatnonzero(self.untrained)] = 0
        hints[:, :, np.flatnonzero(self.untrained[queries[:, 0]])] = 0
        return hints.flatten(0, 1)
