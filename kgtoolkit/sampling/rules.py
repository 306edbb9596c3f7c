"""Relation-path rules, mined from a graph: if a body joins X to Y, then X has the target relation to Y."""

from dataclasses import dataclass
from functools import cached_property, partial
from time import monotonic

import numpy as np
import torch

from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.graph.triples import group_offsets
from kgtoolkit.kernels.path_walk import Trie, WalkGraph
from kgtoolkit.kernels.rule_counts import WEIGHT_UNIT, joined_pairs, supported_rules
from kgtoolkit.kernels.threads import in_threads
from kgtoolkit.notices import notify
from kgtoolkit.sampling.rule_keys import EVERY_BODY, RuleKeys
from kgtoolkit.sampling.walks import affordable_bounds, walk_graph

# The columns of `Rules.counts`. Each number of pairs is followed by their weight (kernels/path_walk.py).
COUNTS = ("support", "pairs", "balanced", "head_pairs", "forward", "tail_pairs", "backward")
# Confidences count this many more pairs, so that a rule seen once is not certain.
UNSEEN_PAIRS = 5

_MOST_RULES = 500_000
_LEAST_CONFIDENCE = 1e-4
_PIECES = 16
_PILOT_SOURCES, _PILOT_SHARE, _PILOT_DEGREE = 200, 0.005, 1000
# Of the time that the first pass takes on one thread: all of mining, and the least that is worth saving.
_MINING_FACTOR, _LEAST_SAVING = 4, 0.2


@dataclass(frozen=True)
class Rules:
    """Sorted `keys` of the rules for stored relations, with their `counts` among the paths within `bounds`."""

    num_relations: int
    bounds: np.ndarray
    keys: Ids
    counts: np.ndarray

    @cached_property
    def coding(self) -> RuleKeys:
        return RuleKeys(self.num_relations)

    @cached_property
    def confidence(self) -> np.ndarray:
        return self.counts[:, 0].astype(float) / (self.counts[:, 1] + UNSEEN_PAIRS)

    @cached_property
    def both_ways(self) -> tuple[Trie, np.ndarray]:
        """The rules and then their inverses, as `rule_evidence` reads them."""
        coding, inverses = self.coding, self.coding.inverses(self.keys)
        support, pairs, balanced, head_pairs, forward, tail_pairs, backward = self.counts.T

        def rates(pairs: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
            return [1 / (pairs + UNSEEN_PAIRS), pairs / (pairs + UNSEEN_PAIRS) / np.maximum(weight, WEIGHT_UNIT)]

        shared = [support, *rates(pairs, balanced)]
        head = [*rates(head_pairs, forward), coding.last_steps(self.keys) == coding.split(self.keys)[0]]
        tail = [*rates(tail_pairs, backward), coding.last_steps(inverses) == coding.split(inverses)[0]]
        table = np.concatenate([np.column_stack(shared + head + tail), np.column_stack(shared + tail + head)])
        return coding.trie(np.concatenate([self.keys, inverses])), table.astype(np.float32)


def mine(graph: KnowledgeGraph, bounds: np.ndarray) -> Rules:
    coding, walked = RuleKeys(graph.num_relations), walk_graph(graph, bounds)
    keys, support = _supported(walked, coding)
    counts = np.column_stack([support, _joined(walked, coding, keys)]).astype(np.float32)
    useful = support >= _LEAST_CONFIDENCE * counts[:, [COUNTS.index("head_pairs"), COUNTS.index("tail_pairs")]].min(1)
    return Rules(graph.num_relations, bounds, keys[useful], counts[useful])


def timely_bounds(graph: KnowledgeGraph, max_length: int, paths_per_fact: float, seconds: float) -> np.ndarray:
    """`affordable_bounds`, with the budget cut until a trial on a few entities says that mining takes `seconds`."""
    bounds = affordable_bounds(graph, max_length, paths_per_fact)
    ordinary = np.flatnonzero((graph.degrees > 0) & (graph.degrees <= _PILOT_DEGREE))
    if seconds == np.inf or not len(ordinary):
        return bounds
    sources = np.random.default_rng(0).choice(ordinary, max(_PILOT_SOURCES, int(_PILOT_SHARE * len(ordinary))))
    walked, whole = walk_graph(graph, bounds), 2 * len(graph) / graph.degrees[sources].sum()

    def trial(bounds: np.ndarray, sources: Ids) -> float:
        started = monotonic()
        supported_rules(walked._replace(bounds=bounds), EVERY_BODY, sources)
        return monotonic() - started

    trial(bounds, sources[:0])  # compiles
    setting_up, before = trial(bounds, sources[:0]), np.inf
    while True:
        needed = _MINING_FACTOR * whole * (trial(bounds, sources) - setting_up) / torch.get_num_threads()
        if needed <= max(seconds, 0) or needed > (1 - _LEAST_SAVING) * before:
            break
        paths_per_fact, before = paths_per_fact * np.clip(seconds / needed, 0.1, 0.5), needed
        bounds = affordable_bounds(graph, max_length, paths_per_fact)
    if before < np.inf:
        notify(f"To keep to the time limit, rules are mined as with paths_per_fact={paths_per_fact:.3g}.")
    return bounds


def _sources(walked: WalkGraph, pieces: int) -> list[Ids]:
    return [np.arange(first, len(walked.offsets) - 1, pieces) for first in range(pieces)]


def _supported(walked: WalkGraph, coding: RuleKeys) -> tuple[Ids, Ids]:
    def tally(sources: Ids) -> tuple[Ids, Ids]:
        return np.unique(supported_rules(walked, EVERY_BODY, sources), return_counts=True)

    found, tallies = map(np.concatenate, zip(*in_threads(tally, _sources(walked, _PIECES)), strict=True))
    keys, which = np.unique(found, return_inverse=True)
    support = np.bincount(which, tallies).astype(np.int64)
    # Long bodies are so many that one in a few fits some fact by chance.
    merit = support / np.maximum(coding.lengths(keys) - 2, 1)
    kept = np.sort(np.argsort(-merit, kind="stable")[: min(_MOST_RULES, np.count_nonzero(merit >= 1))])
    return keys[kept], support[kept]


def _joined(walked: WalkGraph, coding: RuleKeys, keys: Ids) -> np.ndarray:
    """All counts but the support. A rule's tail side is the head side of its inverse."""
    targets, body_keys = coding.split(np.concatenate([keys, coding.inverses(keys)]))
    bodies, body_of = np.unique(body_keys, return_inverse=True)
    by_body = np.argsort(body_of, kind="stable")
    count = partial(joined_pairs, walked, coding.trie(bodies), group_offsets(body_of, len(bodies)), targets[by_body])
    parts = in_threads(count, _sources(walked, min(torch.get_num_threads(), 8)))
    of_bodies, of_rules = (np.sum(totals, axis=0) * [1, WEIGHT_UNIT] for totals in zip(*parts, strict=True))
    head, tail = np.split(of_rules[np.argsort(by_body)], 2)
    return np.column_stack([of_bodies[body_of[: len(keys)]], head, tail])
