"""The paths by which rules fire for one triple."""

from typing import NamedTuple

import numpy as np

from kgtoolkit.graph import Ids, inverse_relation
from kgtoolkit.graph.triples import as_stored, invert
from kgtoolkit.kernels.rule_evidence import PER_BALANCED, PER_PAIR, SUPPORT
from kgtoolkit.sampling.path_features import PathFeatures
from kgtoolkit.sampling.paths import connecting_paths


class RulePath(NamedTuple):
    steps: Ids
    weight: float
    confidence: float
    support: int


def rule_paths(features: PathFeatures, triple: Ids, top: int) -> list[RulePath]:
    """The `top` by weight: the geometric mean of the rule's confidence and the path's balanced share of its support.

    Each step after the first halves it, since a long rule that fits is more often a chance.
    """
    graph, rules = features.graph, features.rules
    if triple[1] >= graph.num_relations:
        turned = rule_paths(features, as_stored(triple[None], graph.num_relations)[0], top)
        return [path._replace(steps=invert(path.steps[::-1], graph.num_relations)) for path in turned]
    found, own = [], int(features.mined.contains(triple[None])[0])
    for paths in connecting_paths(graph, triple, len(rules.bounds) - 1):
        keys = rules.coding.encode(np.full(len(paths), triple[1]), paths[:, :, 1])
        within = graph.degrees[paths[:, 1:, 0]].prod(1, dtype=float) <= rules.bounds[paths.shape[1]]
        fires = within & np.isin(keys, rules.keys)
        paths, table = paths[fires], rules.both_ways[1][np.searchsorted(rules.keys, keys[fires])]
        inner, arriving = paths[:, 1:, 0].ravel(), inverse_relation(paths[:, :-1, 1].ravel(), graph.num_relations)
        choices = graph.answers.counts(np.column_stack([inner, arriving])) * graph.answers.counts(
            paths[:, 1:, :2].reshape(-1, 2)
        )
        balanced = choices.reshape(len(paths), paths.shape[1] - 1).prod(1, dtype=float) ** -0.5
        support = table[:, SUPPORT] - own
        confidence = support * table[:, PER_PAIR]
        weights = np.sqrt(confidence * np.minimum(1, support * table[:, PER_BALANCED] * balanced)) / 2 ** (
            paths.shape[1] - 1
        )
        for index in np.argsort(-weights, kind="stable")[: min(top, np.count_nonzero(weights))]:
            found.append(RulePath(paths[index], float(weights[index]), float(confidence[index]), int(support[index])))
    return sorted(found, key=lambda path: -path.weight)[:top]
