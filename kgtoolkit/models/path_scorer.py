"""The path ranker, bound to a graph."""

from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from kgtoolkit.graph import Ids, inverse_relation, invert
from kgtoolkit.graph.triples import triple_keys
from kgtoolkit.kernels.threads import in_threads
from kgtoolkit.models.base import Evidence, Scorer
from kgtoolkit.models.hints import Hints, NoHints
from kgtoolkit.nn.path_ranker import End, PathRanker
from kgtoolkit.sampling.path_features import PathFeatures
from kgtoolkit.sampling.rule_paths import rule_paths

_CACHED_END_ROWS, _END_ROWS_AT_ONCE = 2**19, 2**12


class Table(NamedTuple):
    """`scores` and `places` are (queries, entities). A place is the pair's row of `evidence`, or -1."""

    scores: np.ndarray
    places: np.ndarray
    evidence: torch.Tensor


def _ends(ranker: PathRanker, features: PathFeatures, entities: Ids, relations: Ids, own: Ids | None = None) -> End:
    return ranker.end(torch.from_numpy(features.profiles(entities, relations, own)), torch.tensor(relations))


def _all_ends(ranker: PathRanker, features: PathFeatures, relation: int) -> End:
    """Each kind of entity as an answer to `relation`."""
    entities, inverse = features.kinds[0], inverse_relation(relation, features.graph.num_relations)
    profiles = torch.from_numpy(features.profiles(entities, np.full_like(entities, inverse)))
    # In pieces that stay in cache, which is several times faster.
    pieces = [ranker.end(piece, torch.tensor(inverse)) for piece in profiles.split(_END_ROWS_AT_ONCE)]
    return End(*map(torch.cat, zip(*pieces, strict=True)))


class PathScorer(Scorer):
    features: PathFeatures
    weight_meaning = "the confidence of the path's rule, lowered for a long path and for one through hubs"

    def __init__(self, ranker: PathRanker, features: PathFeatures, hints: Hints | None = None) -> None:
        self.ranker, self.features, self.graph = ranker.eval(), features, features.graph
        self.hints = hints or NoHints(self.graph.num_entities)
        # Over functions, not methods: a cycle would keep a dropped scorer's cache alive.
        self._ends = partial(_ends, ranker, features)
        self._around = lru_cache(1)(lambda *triple: features.around(np.array(triple)))

    @cached_property
    def _all_ends(self) -> Callable[[int], End]:
        relations = max(2, _CACHED_END_ROWS // len(self.features.kinds[0]))
        return lru_cache(relations)(partial(_all_ends, self.ranker, self.features))

    @torch.no_grad()
    def _combine(self, triples: Ids, with_evidence: Ids, evidence: torch.Tensor) -> np.ndarray:
        own = self.graph.answers.contains(triples) * (1 + (triples[:, 0] == triples[:, 2]))
        one, other = (
            self._ends(side[:, 0], side[:, 1], own) for side in (triples, invert(triples, self.graph.num_relations))
        )
        hints, rows = self.hints.of(triples), torch.from_numpy(with_evidence)
        bonus = self.ranker.bonus((one.context + other.context)[rows], evidence, hints[rows])
        return self.ranker.baseline(one, other, hints).index_add_(0, rows, bonus).numpy()

    def score(self, triples: Ids) -> np.ndarray:
        """Walks from each triple's end with the fewer facts, once for all the triples that share it."""
        graph = self.graph
        turn = graph.degrees[triples[:, :1]] > graph.degrees[triples[:, 2:]]
        triples = np.where(turn, invert(triples, graph.num_relations), triples)
        keys = triple_keys(triples, graph.num_entities, 2 * graph.num_relations)
        keys, first, asked = np.unique(keys, return_index=True, return_inverse=True)

        def score_piece(piece: slice) -> np.ndarray:
            part = triples[first[piece]]
            _, starts, rows = np.unique(keys[piece] // graph.num_entities, return_index=True, return_inverse=True)
            found, entities, evidence = self.features.evidence(part[starts, :2], (rows, part[:, 2]))
            places = np.searchsorted(rows * graph.num_entities + part[:, 2], found * graph.num_entities + entities)
            return self._combine(part, places, self.ranker.compress(evidence))

        pieces = self.features.pieces(len(keys), 2048)
        return np.concatenate([np.empty(0, np.float32), *in_threads(score_piece, pieces)])[asked]

    def score_all(self, queries: Ids) -> np.ndarray:
        scores, hints = np.empty((len(queries), self.graph.num_entities), np.float32), self.hints.of_all(queries)

        def score_piece(piece: slice) -> None:
            table = self.table(queries[piece], hints[:, piece])
            # The graph's own facts are scored apart, since their ends' profiles must leave them out.
            rows, answers = self.graph.answers.answers(queries[piece])
            scores[piece], places = table.scores, table.places[rows, answers]
            if len(rows):
                facts, reached = np.column_stack([queries[piece][rows], answers]), np.flatnonzero(places >= 0)
                scores[piece][rows, answers] = self._combine(facts, reached, table.evidence[places[reached]])

        in_threads(score_piece, self.features.pieces(len(queries)))
        return scores

    @torch.no_grad()
    def table(self, queries: Ids, hints: torch.Tensor) -> Table:
        """Right for every answer that the graph lacks."""
        ranker, (found, entities, raw) = self.ranker, self.features.evidence(queries)
        asking, evidence = self._ends(*queries.T), ranker.compress(raw)
        scores, kind_of = (
            np.empty((len(queries), self.graph.num_entities), np.float32),
            torch.from_numpy(self.features.kinds[1]),
        )
        for start, stop in pairwise(np.flatnonzero(np.diff(queries[:, 1], prepend=-1, append=-1))):
            others, pairs = self._all_ends(int(queries[start, 1])), slice(*np.searchsorted(found, [start, stop]))
            ones = End(*(part[start:stop] for part in asking))
            ranker.baseline_of_all(ones, others, kind_of, hints[:, start:stop], torch.from_numpy(scores[start:stop]))
            one, other = torch.from_numpy(found[pairs]), torch.from_numpy(entities[pairs])
            context = asking.context.index_select(0, one).add_(others.context.index_select(0, kind_of[other]))
            scores[found[pairs], entities[pairs]] += ranker.bonus(
                context, evidence[pairs], hints[:, one, other].T
            ).numpy()
        places = np.full(scores.shape, -1, np.int32)
        places[found, entities] = np.arange(len(found))
        return Table(scores, places, evidence)

    def evidence(self, triple: Ids, top: int) -> list[Evidence]:
        return [Evidence(*path) for path in rule_paths(self.features, triple, top)]

    def score_without(self, triple: Ids, facts: Ids) -> float:
        features = self._around(*triple).without(facts)
        return float(PathScorer(self.ranker, features, self.hints).score(triple[None])[0])
