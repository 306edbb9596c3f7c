"""Path evidence: mined rules, and a small learned ranker over what they say of each pair."""

from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from kgtoolkit.graph import Ids, KnowledgeGraph, Vocabulary, inverse_relation, invert
from kgtoolkit.graph.triples import triple_keys
from kgtoolkit.kernels.threads import in_threads
from kgtoolkit.models.base import Evidence, Model, Scorer, Trainable
from kgtoolkit.models.settings import Count, Depth, Fraction, Natural, Positive, Settings, Size, Weight
from kgtoolkit.nn.path_ranker import End, PathRanker
from kgtoolkit.sampling.path_features import PathFeatures, RelationStatistics
from kgtoolkit.sampling.rule_paths import rule_paths
from kgtoolkit.sampling.rules import COUNTS, Rules, mine
from kgtoolkit.sampling.walks import PATHS_PER_FACT, affordable_bounds

_CACHED_END_ROWS = 2**19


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


class Hints(Protocol):
    """Other models' scores, which must not depend on the end from which a triple is asked."""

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


class Paths(Model):
    """Keeps the training `facts`, and the rules mined from them, beside the ranker's weights."""

    settings_type = PathsSettings
    handles_new_entities = True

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

    def _mined(self, graph: KnowledgeGraph) -> Rules:
        return mine(graph, affordable_bounds(graph, self.max_length, self.paths_per_fact))

    def learn_rules(self, graph: KnowledgeGraph) -> None:
        rules = self._mined(graph)
        stored = graph.triples, rules.bounds, rules.keys, rules.counts
        self.facts, self.bounds, self.rule_keys, self.rule_counts = map(torch.tensor, stored)

    def features(self, graph: KnowledgeGraph) -> PathFeatures:
        facts = self.facts.numpy()
        rules = Rules(self.num_relations, self.bounds.numpy(), self.rule_keys.numpy(), self.rule_counts.numpy())
        return PathFeatures(graph, rules, RelationStatistics(facts, self.num_relations), graph.index(facts))

    def bind(self, graph: KnowledgeGraph) -> "PathScorer":
        return PathScorer(self.ranker, self.features(graph))

    def bind_foreign(self, graph: KnowledgeGraph) -> "PathScorer":
        """Mines the rules again, over the new graph and the training graph side by side."""
        facts = np.concatenate([graph.triples, self.facts.numpy() + np.array([1, 0, 1]) * graph.num_entities])
        numbered = Vocabulary.of("entity", map(str, range(facts[:, [0, 2]].max() + 1)))
        rules = self._mined(KnowledgeGraph(numbered, graph.relations, facts))
        return PathScorer(
            self.ranker, PathFeatures(graph, rules, RelationStatistics(facts, self.num_relations), graph.answers)
        )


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
    return End(*(part.contiguous() for part in _ends(ranker, features, entities, np.full_like(entities, inverse))))


class PathScorer(Scorer):
    features: PathFeatures
    weight_meaning = "the confidence of the path's rule, lowered for a long path and for one through hubs"

    def __init__(self, ranker: PathRanker, features: PathFeatures, hints: Hints | None = None) -> None:
        self.ranker, self.features, self.graph = ranker.eval(), features, features.graph
        self.hints = hints or NoHints(self.graph.num_entities)
        # Over functions, not methods: a cycle would keep a dropped scorer's cache alive.
        self._ends = partial(_ends, ranker, features)
        self._all_ends = lru_cache(max(2, _CACHED_END_ROWS // len(features.kinds[0])))(
            partial(_all_ends, ranker, features)
        )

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
        return float(PathScorer(self.ranker, self.features.without(facts), self.hints).score(triple[None])[0])
