"""A weighted sample of a query's wrong answers that stands for all entities, at a cost that does not grow with them."""

from typing import NamedTuple

import numpy as np

from kgtoolkit.graph import AnswerIndex, Ids, inverse_relation
from kgtoolkit.graph.triples import group_offsets
from kgtoolkit.kernels.rule_evidence import EVIDENCE_COLUMNS
from kgtoolkit.kernels.weighted_sample import weighted_sample
from kgtoolkit.sampling.path_features import PathFeatures
from kgtoolkit.sampling.shortlist import promise_of

_REACHED, _DRAWN = 96, 64
_LEAST_PROMISE = np.float32(0.003)


class Sample(NamedTuple):
    """A row for each query, with its answer first. An unused place has no weight."""

    entities: Ids
    weights: np.ndarray
    reached: np.ndarray
    evidence: np.ndarray


def _drawn(features: PathFeatures, relations: Ids, rng: np.random.Generator) -> tuple[Ids, np.ndarray]:
    """Entities for each relation, and how often each was expected to be drawn."""
    graph, (offsets, ends) = features.graph, features.ends_by_relation
    inverses = inverse_relation(relations, graph.num_relations)[:, None].repeat(_DRAWN, axis=1)
    facts, drawn = np.diff(offsets)[inverses], rng.integers(graph.num_entities, size=inverses.shape)
    popular = (facts > 0) & (np.arange(_DRAWN) % 2 == 0)
    drawn[popular] = ends[offsets[inverses[popular]] + rng.integers(facts[popular])]
    own = features.counts[drawn.ravel(), inverses.ravel()].reshape(drawn.shape)
    from_facts = popular.sum(1, keepdims=True)
    return drawn, from_facts * own / np.maximum(facts, 1) + (_DRAWN - from_facts) / graph.num_entities


def likely_answers(features: PathFeatures, triples: Ids, known: AnswerIndex, rng: np.random.Generator) -> Sample:
    """For `triples`, which the graph must lack. No `known` fact gets a weight.

    Entities with evidence are drawn by its promise. The rest are drawn evenly, and as the relation's own answers.
    """
    count, (drawn, expected) = len(triples), _drawn(features, triples[:, 1], rng)
    chosen = np.column_stack([triples[:, 2], drawn, np.zeros((count, _REACHED), np.int64)])
    weights = np.column_stack([np.ones(count), 1 / expected, np.zeros((count, _REACHED))]).astype(np.float32)
    reached, evidence = np.zeros(chosen.shape, bool), np.zeros((*chosen.shape, EVIDENCE_COLUMNS), np.float32)
    place_of, phases = np.full(features.graph.num_entities, -1, np.int32), rng.random(count, np.float32)
    for part, rows, entities, found in features.evidence_in_parts(triples[:, :2]):
        promise, offsets = promise_of(found) + _LEAST_PROMISE, group_offsets(rows, len(part))
        true_rows, true = known.answers(triples[part, :2])
        true_offsets = group_offsets(true_rows, len(part))
        for row, query in enumerate(part):
            own, answers = np.arange(*offsets[row : row + 2]), true[slice(*true_offsets[row : row + 2])]
            place_of[entities[own]] = own
            answer = place_of[triples[query, 2]]
            place_of[answers] = len(entities)
            weights[query, 1:-_REACHED] *= place_of[drawn[query]] < 0
            wrong = own[place_of[entities[own]] < len(entities)]
            place_of[entities[own]] = place_of[answers] = -1
            if answer >= 0:
                reached[query, 0], evidence[query, 0] = True, found[answer]
            if len(wrong):
                (picked,), (chances,) = weighted_sample(promise[None, wrong], _REACHED, phases[query : query + 1])
                places = query, slice(-_REACHED, None)
                chosen[places], weights[places] = entities[wrong[picked]], 1 / chances
                reached[places], evidence[places] = True, found[wrong[picked]]
    return Sample(chosen, weights, reached, evidence)
