"""The two protocols, and their metrics."""

from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.evaluation.ranks import full_ranks, sampled_ranks, sampled_scores
from kgtoolkit.graph import AnswerIndex, Ids, invert
from kgtoolkit.models import Scorer
from kgtoolkit.notices import progress

Metrics: TypeAlias = dict[str, Any]
Protocol: TypeAlias = Literal["full", "sampled"]
Side: TypeAlias = Literal["both", "tail", "head"]


class Ranking(NamedTuple):
    """For each query: the directed triple whose tail was ranked, the row that it came from, and its rank."""

    queries: Ids
    rows: Ids
    ranks: np.ndarray
    metrics: Metrics


def query_values(ranks: np.ndarray) -> dict[str, np.ndarray]:
    """What each metric is the mean of."""
    return {"mrr": 1 / ranks, **{f"hits@{k}": (ranks <= k).astype(float) for k in (1, 3, 10)}, "mean_rank": ranks}


def rank_metrics(ranks: np.ndarray) -> Metrics:
    return {name: float(values.mean()) for name, values in query_values(ranks).items()} | {"queries": len(ranks)}


def sample_rows(triples: Ids, count: int | None, seed: int) -> Ids:
    """`count` of the triples, or all of them if there are no more."""
    if count is None or count >= len(triples):
        return triples
    return triples[np.sort(np.random.default_rng(seed).choice(len(triples), count, replace=False))]


def _auc_pr(true_scores: np.ndarray, wrong_scores: np.ndarray, both_sides: bool, seed: int) -> float | None:
    """Average precision with one corrupted triple for each true one."""
    from sklearn.metrics import average_precision_score

    rows = np.arange(len(true_scores) // 2 if both_sides else len(true_scores))
    if both_sides:
        rows += len(rows) * np.random.default_rng(seed).integers(2, size=len(rows))
    rows = rows[np.isfinite(wrong_scores[rows, 0])]
    scores = np.concatenate([true_scores[rows], wrong_scores[rows, 0]])
    return float(average_precision_score(np.repeat([1, 0], len(rows)), scores)) if len(rows) else None


def rank(
    scorer: Scorer,
    triples: Ids,
    known: AnswerIndex,
    protocol: Protocol = "full",
    side: Side = "both",
    *,
    candidates: Ids | None = None,
    seed: int = 0,
) -> Ranking:
    """Ranks `triples` against the entities that `known` does not hold as answers.

    With `candidates`, only those compete, and only the queries that one of them answers count.
    """
    for kind, value, choices in (("protocol", protocol, get_args(Protocol)), ("side", side, get_args(Side))):
        if value not in choices:
            raise unknown_name(kind, value, choices)
    pool = np.arange(scorer.graph.num_entities) if candidates is None else np.unique(candidates)
    sides = {"tail": triples, "head": invert(triples, scorer.graph.num_relations)}
    queries = np.concatenate([directed for name, directed in sides.items() if side in (name, "both")])
    kept = np.flatnonzero(np.isin(queries[:, 2], pool))
    queries = queries[kept]
    if not len(queries):
        raise KGError("None of the candidates answers a held-out query, so there is nothing to evaluate.")
    with progress("Ranking", len(queries)) as update:
        if protocol == "full":
            ranks = full_ranks(scorer, queries, known, pool, update)
            metrics = rank_metrics(ranks)
        else:
            scores = sampled_scores(scorer, queries, known, pool, seed, update)
            metrics = rank_metrics(ranks := sampled_ranks(*scores))
            metrics |= {"auc_pr": _auc_pr(*scores, len(queries) == 2 * len(triples), seed), "seed": seed}
    if side == "both" and (of_tails := queries[:, 1] < scorer.graph.num_relations).any():
        metrics["tail_mrr"] = rank_metrics(ranks[of_tails])["mrr"]
    metrics |= {"protocol": protocol, "side": side, "candidates": len(pool)}
    return Ranking(queries, kept % len(triples), ranks, metrics)


def evaluate(*arguments: Any, **options: Any) -> Metrics:
    """The metrics of `rank`."""
    return rank(*arguments, **options).metrics
