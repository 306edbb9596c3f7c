"""Telling facts from given negatives."""

import numpy as np

from kgtoolkit.graph import Ids
from kgtoolkit.models import Scorer

_FEWEST_FOR_OWN_THRESHOLD = 20


def best_threshold(true_scores: np.ndarray, false_scores: np.ndarray) -> float:
    """The cut, midway between two scores, that classifies most of them rightly."""
    levels = np.unique(np.concatenate([true_scores, false_scores])).astype(float)
    cuts = np.concatenate([levels[:1] - 1, (levels[1:] + levels[:-1]) / 2, levels[-1:] + 1])
    gains = np.searchsorted(np.sort(false_scores), cuts) - np.searchsorted(np.sort(true_scores), cuts)
    return float(cuts[gains.argmax()])


def relation_thresholds(scorer: Scorer, facts: Ids, negatives: Ids) -> list[float]:
    """One for each relation. Those with few examples share the threshold of all."""
    true_scores, false_scores = scorer.score(facts), scorer.score(negatives)
    thresholds = [best_threshold(true_scores, false_scores)] * scorer.graph.num_relations
    for relation in np.unique(negatives[:, 1]):
        own = true_scores[facts[:, 1] == relation], false_scores[negatives[:, 1] == relation]
        if min(map(len, own)) >= _FEWEST_FOR_OWN_THRESHOLD:
            thresholds[relation] = best_threshold(*own)
    return thresholds


def accuracy(scorer: Scorer, facts: Ids, negatives: Ids, thresholds: list[float]) -> float:
    triples = np.concatenate([facts, negatives])
    called_true = scorer.score(triples) > np.array(thresholds)[triples[:, 1]]
    return float((called_true == (np.arange(len(triples)) < len(facts))).mean())
