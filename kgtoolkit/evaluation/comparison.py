"""Paired comparison of scorers on the same queries."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.models import Scorer

CONFIDENCE = 0.95
FEWEST_TRIPLES = 10  # with fewer, a bootstrap interval is far too narrow

_RESAMPLES, _DRAWS_AT_ONCE = 2000, 2**21


def paired_differences(base: pd.DataFrame, other: pd.DataFrame, metrics: Sequence[str], seed: int) -> pd.DataFrame:
    """`other` less `base`, for each metric of two query tables, with a bootstrap interval from `low` to `high`.

    Whole triples are resampled, since the two queries of one are far from independent.
    """
    from scipy import stats

    differences = other[list(metrics)] - base[list(metrics)]
    table = pd.DataFrame({"difference": differences.mean(), "low": np.nan, "high": np.nan})
    by_triple = differences.groupby(base["triple"])
    sums, counts = by_triple.sum().to_numpy().T, by_triple.size().to_numpy()
    if len(counts) >= FEWEST_TRIPLES:
        table["low"], table["high"] = stats.bootstrap(
            [np.arange(len(counts))],
            lambda drawn, axis: sums[:, drawn].sum(axis) / counts[drawn].sum(axis),
            n_resamples=_RESAMPLES,
            batch=max(1, _DRAWS_AT_ONCE // len(counts)),
            confidence_level=CONFIDENCE,
            method="percentile",
            random_state=np.random.default_rng(seed),
        ).confidence_interval
    return table


class Renumbered(Scorer):
    """`scorer`, in the ids of a `graph` with the same names. Then a seed draws the same candidates for both."""

    def __init__(self, scorer: Scorer, graph: KnowledgeGraph) -> None:
        self.scorer, self.graph, own = scorer, graph, scorer.graph
        self._entities, relations = own.entities.ids(graph.entities.names), own.relations.ids(graph.relations.names)
        self._relations = np.concatenate([relations, relations + own.num_relations])

    def _own(self, rows: Ids) -> Ids:
        slots = zip((self._entities, self._relations, self._entities), rows.T, strict=False)
        return np.column_stack([ids[column] for ids, column in slots])

    def score(self, triples: Ids) -> np.ndarray:
        return self.scorer.score(self._own(triples))

    def score_all(self, queries: Ids) -> np.ndarray:
        return self.scorer.score_all(self._own(queries)).take(self._entities, axis=1)

    @property
    def queries_at_once(self) -> int:
        return self.scorer.queries_at_once

    def score_without(self, triple: Ids, facts: Ids) -> float:
        return self.scorer.score_without(self._own(triple[None])[0], self._own(facts))
