"""The path ranker's examples: a held-out fact's answer, among a weighted sample of the wrong ones."""

from collections.abc import Callable, Iterator
from operator import imul
from typing import NamedTuple

import numpy as np
import torch

from kgtoolkit.graph import AnswerIndex, Ids, KnowledgeGraph, inverse_relation, with_inverses
from kgtoolkit.kernels.threads import in_threads
from kgtoolkit.kernels.weighted_sample import weighted_sample
from kgtoolkit.models.hints import HINT_SCALE
from kgtoolkit.models.path_scorer import PathScorer
from kgtoolkit.nn.path_ranker import PathRanker
from kgtoolkit.sampling.likely_answers import likely_answers
from kgtoolkit.sampling.path_features import PathFeatures
from kgtoolkit.training.deadline import Deadline

_FOLDS, _LEAST_PARTS = 10, 5
_HINTED_SHARE = 0.5
_FLATTENING = 0.85  # so that answers which the ranker thinks unlikely are seen too
# Past this many entities, lists are drawn from a sample of them, and a query from a hub gets none.
_MOST_ENTITIES_SCORED, _MOST_FACTS_OF_ASKER = 50_000, 500
_SAMPLED_AT_ONCE = 256
_NO_LIMIT = Deadline()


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


def list_scores(ranker: PathRanker, lists: CandidateLists) -> torch.Tensor:
    relation = lists.relation[:, None]
    inverse = (relation + len(ranker.relations) // 2) % len(ranker.relations)
    one, other = ranker.end(lists.asking[:, None], relation), ranker.end(lists.profiles, inverse)
    bonus = ranker.bonus(one.context + other.context, lists.evidence.float(), lists.hints)
    return ranker.baseline(one, other, lists.hints) + bonus * lists.reached


def _draw(
    scores: torch.Tensor, hints: torch.Tensor, weigh: Callable[[np.ndarray], object], size: int, phases: np.ndarray
) -> tuple[Ids, np.ndarray]:
    """Columns of `scores`, which are overwritten, and their chances. `weigh` adjusts each one's odds in place."""

    def softmax(scores: torch.Tensor) -> np.ndarray:
        weigh(shares := scores.clamp_(-30, 30).exp_().numpy())
        return np.divide(shares, shares.sum(1, keepdims=True) + np.float32(1e-20), out=shares)

    guess = softmax(scores.mul_(_FLATTENING))
    if len(hints):  # what the hints favour must be listed too, or the ranker never learns where they err
        guess += _HINTED_SHARE * softmax(hints.mean(0).div_(HINT_SCALE))
    wrong, chances = weighted_sample(guess, size, phases)
    return wrong, np.pad(chances, ((0, 0), (1, 0)), constant_values=1)


def _ends(features: PathFeatures, queries: Ids, chosen: Ids) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The first three parts of the lists of the `chosen` entities."""
    inverses = inverse_relation(queries[:, 1], features.graph.num_relations).repeat(chosen.shape[1])
    return (
        torch.tensor(queries[:, 1]),
        torch.from_numpy(features.profiles(*queries.T)),
        torch.from_numpy(features.profiles(chosen.ravel(), inverses)).view(*chosen.shape, -1),
    )


def _among_all(scorer: PathScorer, triples: Ids, known: AnswerIndex, size: int, phases: np.ndarray) -> CandidateLists:
    queries = triples[:, :2]
    hints, true = scorer.hints.of_all(queries), known.answers(queries)
    table = scorer.table(queries, hints)

    def leave_out_true(odds: np.ndarray) -> None:
        odds[true] = 0

    wrong, chances = _draw(torch.from_numpy(table.scores), hints, leave_out_true, size, phases)
    chosen, rows = np.column_stack([triples[:, 2], wrong]), np.arange(len(queries))[:, None]
    places = table.places[rows, chosen]
    return CandidateLists(
        *_ends(scorer.features, queries, chosen),
        table.evidence[places].half(),
        torch.from_numpy(places >= 0),
        hints[:, rows, chosen].permute(1, 2, 0),
        torch.from_numpy(-np.log(chances)),
    )


@torch.no_grad()
def _among_sample(
    scorer: PathScorer, triples: Ids, known: AnswerIndex, size: int, phases: np.ndarray
) -> CandidateLists:
    """Draws twice: long lists without the ranker, and from those by its scores."""
    queries, rng = triples[:, :2], np.random.default_rng(phases.view(np.uint32))
    sample = likely_answers(scorer.features, triples, known, rng)
    asked = np.column_stack([queries.repeat(sample.entities.shape[1], axis=0), sample.entities.ravel()])
    long = CandidateLists(
        *_ends(scorer.features, queries, sample.entities),
        scorer.ranker.compress(sample.evidence).half(),
        torch.from_numpy(sample.reached),
        scorer.hints.of(asked).unflatten(0, sample.entities.shape),
        torch.from_numpy(sample.weights).log(),
    )
    scores, hints = list_scores(scorer.ranker, long)[:, 1:], long.hints[:, 1:].permute(2, 0, 1)
    wrong, chances = _draw(scores.contiguous(), hints, lambda odds: imul(odds, sample.weights[:, 1:]), size, phases)
    rows, columns = np.arange(len(triples))[:, None], np.pad(wrong + 1, ((0, 0), (1, 0)))
    short = CandidateLists(long.relation, long.asking, *(part[rows, columns] for part in long[2:]))
    return short._replace(log_weight=short.log_weight - torch.from_numpy(np.log(chances)))


def candidate_lists(
    scorer: PathScorer,
    facts: Ids,
    known: AnswerIndex,
    size: int,
    rng: np.random.Generator,
    deadline: Deadline = _NO_LIMIT,
) -> CandidateLists:
    """Two lists for each of `facts`, which the scorer's graph must lack: one for each end. Fewer past the `deadline`.

    Wrong answers are drawn by the ranker's present scores.
    """
    features, graph = scorer.features, scorer.graph
    triples, samples = with_inverses(facts, graph.num_relations), graph.num_entities > _MOST_ENTITIES_SCORED
    if samples:  # a hub's paths can reach most of the graph; it is still seen as an answer
        degrees = graph.degrees[triples[:, 0]]
        triples = triples[degrees <= max(_MOST_FACTS_OF_ASKER, degrees.min())]
        _ = features.ends_by_relation  # once, before threads ask for it
    triples, phases = triples[np.argsort(triples[:, 1], kind="stable")], rng.random(len(triples), np.float32)

    def lists(piece: slice) -> CandidateLists | None:
        if piece.start and deadline.left < 0:
            return None
        return (_among_sample if samples else _among_all)(scorer, triples[piece], known, size, phases[piece])

    pieces = features.pieces(len(triples), _SAMPLED_AT_ONCE if samples else None)
    return CandidateLists.join(list(filter(None, in_threads(lists, pieces))))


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
