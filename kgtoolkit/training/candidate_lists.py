"""The path ranker's examples: a held-out fact's answer, among a weighted sample of the wrong ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from kgtoolkit.graph import AnswerIndex, Ids, KnowledgeGraph, inverse_relation, with_inverses
from kgtoolkit.kernels.threads import in_threads
from kgtoolkit.kernels.weighted_sample import weighted_sample
from kgtoolkit.models.hints import HINT_SCALE
from kgtoolkit.models.path_scorer import PathScorer
from kgtoolkit.sampling.path_features import PathFeatures

_FOLDS, _LEAST_PARTS = 10, 5
_HINTED_SHARE = 0.5
_FLATTENING = 0.85  # so that answers which the ranker thinks unlikely are seen too


class CandidateLists(NamedTuple):
    """A list for each query, with the answer first. A wrong one stands for exp(`log_weight`) entities."""

    relation: torch.Tensor
    asking: torch.Tensor
    profiles: torch.Tensor
    evidence: torch.Tensor
    reached: torch.Tensor
    hints: torch.Tensor
    log_weight: torch.Tensor

    def take(self, rows: Ids) -> "CandidateLists":
        return CandidateLists(*(part.index_select(0, torch.from_numpy(rows)) for part in self))

    @staticmethod
    def join(parts: "list[CandidateLists]") -> "CandidateLists":
        return CandidateLists(*map(torch.cat, zip(*parts, strict=True)))


def _shares(scores: torch.Tensor, left_out: tuple[Ids, Ids]) -> np.ndarray:
    """A softmax of each row, in place."""
    shares = scores.clamp_(-30, 30).exp_().numpy()
    shares[left_out] = 0
    return np.divide(shares, shares.sum(1, keepdims=True) + np.float32(1e-20), out=shares)


def candidate_lists(
    scorer: PathScorer, facts: Ids, known: AnswerIndex, size: int, rng: np.random.Generator
) -> CandidateLists:
    """Two lists for each of `facts`, which the scorer's graph must lack: one for each end.

    Wrong answers are drawn by the ranker's present scores.
    """
    features, num_relations = scorer.features, scorer.graph.num_relations
    triples = with_inverses(facts, num_relations)
    triples, phases = triples[np.argsort(triples[:, 1], kind="stable")], rng.random(len(triples), np.float32)

    def lists(piece: slice) -> CandidateLists:
        queries, answers = triples[piece, :2], triples[piece, 2]
        hints, inverses = scorer.hints.of_all(queries), inverse_relation(queries[:, 1], num_relations)
        table = scorer.table(queries, hints)
        true = known.answers(queries)
        guess = _shares(torch.from_numpy(table.scores).mul_(_FLATTENING), true)
        if len(hints):  # what the hints favour must be listed too, or the ranker never learns where they err
            guess += _HINTED_SHARE * _shares(hints.mean(0).div_(HINT_SCALE), true)
        wrong, chances = weighted_sample(guess, size, phases[piece])
        chosen, rows = np.column_stack([answers, wrong]), np.arange(len(queries))[:, None]
        places = table.places[rows, chosen]
        return CandidateLists(
            torch.tensor(queries[:, 1]),
            torch.from_numpy(features.profiles(*queries.T)),
            torch.from_numpy(features.profiles(chosen.ravel(), inverses.repeat(size + 1))).view(*chosen.shape, -1),
            table.evidence[places].half(),
            torch.from_numpy(places >= 0),
            hints[:, rows, chosen].permute(1, 2, 0),
            torch.from_numpy(-np.log(np.pad(chances, ((0, 0), (1, 0)), constant_values=1))),
        )

    return CandidateLists.join(in_threads(lists, features.pieces(len(triples))))


def hidden_folds(
    graph: KnowledgeGraph, bounds: np.ndarray, wanted: int, rng: np.random.Generator
) -> Iterator[tuple[PathFeatures, Ids]]:
    """Training facts, a part at a time, each part with rules mined from the rest alone.

    To the ranker they then look as missing facts do. Those whose ends the rest never names teach nothing.
    """
    eligible = np.flatnonzero((graph.degrees[graph.triples[:, [0, 2]]] > 1).all(1))
    order = rng.permutation(eligible)[:wanted]
    size = max(1, min(len(graph) / _FOLDS, len(eligible) / _LEAST_PARTS))
    for part in np.array_split(order, max(1, round(len(order) / size))):
        rest = graph.with_triples(np.delete(graph.triples, part, axis=0))
        hidden = graph.triples[part]
        hidden = hidden[rest.degrees[hidden[:, [0, 2]]].all(1)]
        if len(hidden):
            yield PathFeatures.mined_from(rest, bounds), hidden
