"""Holding facts out of one graph. A graph's facts are sorted, so a split depends only on them and the seed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kgtoolkit.errors import KGError
from kgtoolkit.graph import Dataset, KnowledgeGraph
from kgtoolkit.io.coverage import spare_facts
from kgtoolkit.notices import notify

DEFAULT_SHARE = 0.1
# More would slow every validation pass without making its figure much surer.
DEFAULT_MOST = 10_000


def generator(seed: int) -> np.random.Generator:
    if seed < 0:
        raise KGError(f"The seed must be 0 or more, not {seed}.")
    return np.random.default_rng(seed)


def hold_out(
    graph: KnowledgeGraph,
    seed: int = 0,
    relation: str | Sequence[str] | None = None,
    name: str = "graph",
    valid: float | None = None,
    test: float | None = None,
) -> Dataset:
    """Holds out shares `valid` and `test` of the facts, or of those of `relation`, leaving every name in train."""
    shares = [DEFAULT_SHARE if share is None else share for share in (valid, test)]
    if not (min(shares) >= 0 and sum(shares) < 1):
        raise KGError("--valid and --test are shares of the facts, such as 0.1, and together must be below 1.")
    relations = [graph.relations.id(name) for name in ([relation] if isinstance(relation, str) else relation or ())]
    order = generator(seed).permutation(len(graph))
    triples = graph.triples[order]
    eligible = np.isin(triples[:, 1], relations) if relations else np.ones(len(graph), bool)
    valid_size, test_size = (_size(share, int(eligible.sum())) for share in (valid, test))
    wanted = valid_size + test_size
    spare = generator(seed).permutation(spare_facts(triples, graph.num_entities, eligible, wanted))[:wanted]
    if len(spare) < wanted:
        outcome = f"Only {len(spare):,} of the {wanted:,} facts wanted" if len(spare) else "No fact"
        notify(f"{outcome} can be held out: any more would leave an entity or a relation with no fact to learn from.")
        valid_size = len(spare) * valid_size // wanted
    held_out = (graph.triples[np.sort(rows)] for rows in np.split(order[spare], [valid_size]))
    train = graph.with_triples(np.delete(graph.triples, order[spare], axis=0))
    return Dataset(train, next(held_out), next(held_out), name=name, self_split=True)


def _size(share: float | None, facts: int) -> int:
    if share is None:
        return min(_size(DEFAULT_SHARE, facts), DEFAULT_MOST)
    return max(round(share * facts), 1) if share else 0


def thin(data: Dataset, seed: int, keep: float | None = None, degree: float | None = None) -> Dataset:
    """Drops training facts at random, down to a share `keep` of them or to an average out-degree of `degree`.

    Every entity and relation keeps a fact. The out-degree is over all splits, as `inspect` gives it.
    """
    if keep is not None and degree is not None:
        raise KGError("Give --keep or --degree, not both.")
    if not (0 < keep <= 1 if keep is not None else degree is not None and degree >= 1):
        raise KGError("--keep is a share above 0 and up to 1, and --degree is 1 or more.")
    train = generator(seed).permutation(data.train)
    spare = np.zeros(len(train), bool)
    spare[spare_facts(train, data.graph.num_entities, ~spare, wanted=len(train))] = True
    train, fewest = np.concatenate([train[~spare], train[spare]]), int((~spare).sum())
    if degree is None:
        count = round((keep or 1) * len(train))
    else:
        heads = np.concatenate([data.valid, data.test, train])[:, 0]
        is_new_head = np.bincount(np.unique(heads, return_index=True)[1], minlength=len(heads))
        degrees = (np.arange(1, len(heads) + 1) / np.cumsum(is_new_head))[-len(train) :]
        count = int(np.flatnonzero(degrees <= degree).max(initial=-1)) + 1
    if count < fewest:
        notify(f"Train cannot be thinned that far: it takes {fewest:,} facts to name every entity and relation.")
    train = train[: max(count, fewest)]
    notify(f"Thinning kept {len(train):,} of {len(data.train):,} training facts.")
    return replace(data, graph=data.graph.with_triples(train))
