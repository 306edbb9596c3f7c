"""The triples worth scoring, where a graph has too many to score them all."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import sparse

from kgtoolkit.graph import Ids
from kgtoolkit.kernels import rule_evidence as columns
from kgtoolkit.kernels.threads import in_threads
from kgtoolkit.sampling.path_features import PathFeatures
from kgtoolkit.sampling.rules import COUNTS, Rules

_MOST_PAIRS = 6e7
_QUERIES_AT_ONCE, _QUERIES_A_PIECE = 2**16, 2**13
_PROMISING = [
    columns.BEST,
    columns.BEST_BALANCED,
    *range(columns.CONFIDENCE_BY_LENGTH, columns.CONFIDENCE_BY_LENGTH + columns.LENGTH_CLASSES),
    *range(columns.BALANCED_BY_LENGTH, columns.BALANCED_BY_LENGTH + columns.LENGTH_CLASSES),
    *(side + columns.SIDE_BEST for side in (columns.HEAD_SIDE, columns.TAIL_SIDE)),
]


def promise_of(evidence: np.ndarray) -> np.ndarray:
    """A rough score, which needs no ranker."""
    return evidence @ np.bincount(_PROMISING, minlength=columns.EVIDENCE_COLUMNS).astype(np.float32)


def _strongest(rules: Rules, relations: Ids) -> Rules:
    """The most confident rules for `relations` that together join an affordable number of pairs."""
    pairs, order = rules.counts[:, COUNTS.index("pairs")], np.argsort(-rules.confidence, kind="stable")
    order = order[np.isin(rules.coding.split(rules.keys[order])[0], relations)]
    kept = np.sort(order[np.cumsum(pairs[order], dtype=float) - pairs[order] <= _MOST_PAIRS])
    return replace(rules, keys=rules.keys[kept], counts=rules.counts[kept])


def promising_triples(
    features: PathFeatures, heads: Ids, relations: Ids, tails: Ids, contenders: Callable[[np.ndarray], Ids]
) -> Iterator[tuple[float, Ids, np.ndarray]]:
    """Triples that the graph lacks and a strong rule proposes, in batches of (share done, triples, rough promise).

    `contenders` gives the positions of those promises that are still worth having.
    """
    graph, features = features.graph, replace(features, rules=_strongest(features.rules, relations))
    allowed, (trie, _) = np.isin(np.arange(graph.num_entities), tails), features.rules.both_ways
    starts = trie.first_child[: graph.num_relations + 1]
    steps = trie.step[starts[0] : starts[-1]]
    first_steps = sparse.csr_array(
        (np.ones(len(steps)), steps, starts - starts[0]), (graph.num_relations, 2 * graph.num_relations)
    )
    has_step = features.counts[heads].T.tocsr()

    def proposed(queries: Ids) -> list[tuple[Ids, np.ndarray]]:
        found = []
        for part, rows, entities, evidence in features.evidence_in_parts(queries, nearness=False):
            promise = promise_of(evidence)
            kept = np.flatnonzero((promise > 0) & allowed[entities])
            triples = np.column_stack([queries[part[rows[kept]]], entities[kept]])
            new = np.flatnonzero(~graph.answers.contains(triples))
            best = new[contenders(promise[kept[new]])]
            found.append((triples[best], promise[kept[best]]))
        return found

    for done, relation in enumerate(relations):
        asking = heads[(first_steps[[relation]] @ has_step).indices]
        for start in range(0, len(asking), _QUERIES_AT_ONCE):
            batch = asking[start : start + _QUERIES_AT_ONCE]
            queries = np.column_stack([batch, np.full_like(batch, relation)])
            pieces = [queries[piece] for piece in features.pieces(len(queries), _QUERIES_A_PIECE)]
            for triples, promise in chain.from_iterable(in_threads(proposed, pieces)):
                yield (done + start / len(asking)) / len(relations), triples, promise
