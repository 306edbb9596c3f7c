"""From scores to probabilities."""

import math
from dataclasses import dataclass
from time import monotonic

import numpy as np

from kgtoolkit.evaluation.protocols import sample_rows
from kgtoolkit.evaluation.ranks import best_in_rows, distinct_queries
from kgtoolkit.graph import Ids, with_inverses
from kgtoolkit.models import Scorer

TOP = 10
HELD_OUT = (
    "the chance that the answer is a held-out fact, given a query that has one;"
    " true facts that the data lacks count as misses"
)
AGAINST_NEGATIVES = (
    "the chance that the triple is true, in a mix like that of the validation facts and the given negatives"
)

_FEWEST_QUERIES = 50
_MOST_QUERIES, _MOST_SCORES, _MOST_COSTLY_SCORES = 3_000, 10**8, 50_000
_MOST_PIECES, _FACTS_A_PIECE = 6, 40


@dataclass(frozen=True)
class Calibration:
    """Log-odds that rise with the score: straight between the `knots`, and beyond them."""

    knots: list[float]
    intercept: float
    slopes: list[float]
    meaning: str

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        log_odds = self.intercept + _ramps(scores, np.array(self.knots)) @ self.slopes
        return np.exp(-np.logaddexp(0, -log_odds))

    @classmethod
    def fit(
        cls, scores: np.ndarray, true: np.ndarray, meaning: str, weights: np.ndarray | None = None
    ) -> "Calibration | None":
        """None unless there are both true and false examples, with more than one score."""
        from scipy import optimize, special

        positives, weights = int(true.sum()), np.ones(len(true)) if weights is None else weights
        if positives in (0, len(true)) or scores.min() == scores.max():
            return None
        inner = np.quantile(scores[true], np.linspace(0, 1, min(positives // _FACTS_A_PIECE, _MOST_PIECES) + 1)[1:-1])
        knots = np.unique([scores.min(), *inner, scores.max()]).astype(float)
        ramps = _ramps(scores, knots)
        # Platt's targets, which keep the fit finite where a score parts true from false.
        targets = np.where(true, (positives + 1) / (positives + 2), 1 / (weights[~true].sum() + 2))

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            log_odds = parameters[0] + ramps @ parameters[1:]
            errors = weights * (special.expit(log_odds) - targets)
            return weights @ (np.logaddexp(0, log_odds) - targets * log_odds), np.append(errors.sum(), errors @ ramps)

        bounds = [(None, None), *[(1e-3, None)] * ramps.shape[1]]
        best = optimize.minimize(loss, np.ones(len(bounds)), jac=True, bounds=bounds).x
        return cls(knots.tolist(), float(best[0]), best[1:].tolist(), meaning)


def _ramps(scores: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """How far each score has come through each piece, from 0 to 1. The outer pieces have no end."""
    inner = len(knots) - 2
    return ((scores[:, None] - knots[:-1]) / np.diff(knots)).clip([-np.inf, *[0] * inner], [*[1] * inner, np.inf])


def top_answers(scorer: Scorer, held_out: Ids, seed: int, seconds: float = math.inf) -> tuple[np.ndarray, np.ndarray]:
    """The scores of the ten best answers to a sample of the held-out facts' queries, and whether each is held out."""
    graph = scorer.graph
    affordable = max(_FEWEST_QUERIES, (_MOST_COSTLY_SCORES if scorer.costly else _MOST_SCORES) // graph.num_entities)
    sample = np.random.default_rng(seed).permutation(_queries(held_out, scorer))[: min(_MOST_QUERIES, affordable)]
    if scorer.features:
        sample = sample[: max(_FEWEST_QUERIES, scorer.features.affordable(sample[:, 1]))]
    truth, scores, true, deadline = graph.index(held_out), [], [], monotonic() + seconds
    # In random parts, so that those done when the time runs out are a fair sample.
    for queries in np.array_split(sample, min(4, len(sample))):
        for batch, table in scorer.score_in_batches(queries):
            table[graph.answers.answers(queries[batch])] = -np.inf
            rows, answers = best_in_rows(table, TOP)
            scores.append(table[rows, answers])
            true.append(truth.contains(np.column_stack([queries[batch][rows], answers])))
            if monotonic() > deadline + max(seconds, 0):  # on a large graph even one part can take too long
                break
        if monotonic() > deadline:
            break
    return np.concatenate(scores), np.concatenate(true)


def _queries(held_out: Ids, scorer: Scorer) -> Ids:
    return distinct_queries(with_inverses(held_out, scorer.graph.num_relations))[0]


def calibrate(scorer: Scorer, valid: Ids, seed: int, seconds: float = math.inf) -> Calibration | None:
    """Fitted to the top answers of validation queries. A costly scorer gets weighted random answers in their place."""
    graph = scorer.graph
    valid = valid[~graph.answers.contains(valid)]
    if not len(valid):
        return None
    queries = _queries(valid, scorer)
    if not scorer.costly or len(queries) * graph.num_entities <= _MOST_COSTLY_SCORES:
        return Calibration.fit(*top_answers(scorer, valid, seed, seconds / 2), HELD_OUT)
    queries, truth = sample_rows(queries, _MOST_COSTLY_SCORES // 100, seed), graph.index(valid)
    rows, answers = truth.answers(queries)
    each = _MOST_COSTLY_SCORES // len(queries)
    drawn = np.random.default_rng(seed).integers(graph.num_entities, size=each * len(queries))
    wrong = np.column_stack([queries.repeat(each, axis=0), drawn])
    wrong = wrong[~truth.contains(wrong) & ~graph.answers.contains(wrong)]
    true = np.repeat([True, False], [len(rows), len(wrong)])
    scores = scorer.score(np.concatenate([np.column_stack([queries[rows], answers]), wrong]))
    return Calibration.fit(scores, true, HELD_OUT, np.where(true, 1, graph.num_entities / each))


def calibrate_against(scorer: Scorer, facts: Ids, negatives: Ids) -> Calibration | None:
    true = np.repeat([True, False], [len(facts), len(negatives)])
    return Calibration.fit(scorer.score(np.concatenate([facts, negatives])), true, AGAINST_NEGATIVES)


def expected_calibration_error(probabilities: np.ndarray, true: np.ndarray, bins: int = 10) -> float:
    """The mean gap between probability and frequency, over bins of equal width."""
    members = np.minimum((probabilities * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(members, probabilities - true)).sum() / len(true))
