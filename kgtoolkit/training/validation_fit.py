"""Adjusting a ranker on validation facts, which are more like missing facts than hidden training facts are."""

from copy import copy, deepcopy
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from kgtoolkit.evaluation import Metrics
from kgtoolkit.evaluation.protocols import rank_metrics, sample_rows
from kgtoolkit.evaluation.ranks import full_ranks
from kgtoolkit.graph import Ids, with_inverses
from kgtoolkit.models.path_scorer import PathScorer
from kgtoolkit.models.paths import PathsSettings, Ranker
from kgtoolkit.training.candidate_lists import CandidateLists, candidate_lists
from kgtoolkit.training.deadline import Deadline
from kgtoolkit.training.job import Job
from kgtoolkit.training.list_ranking import ListRanking, estimated_ranks
from kgtoolkit.training.loop import Trainer

FEWEST_TO_FIT = 100

_RANKED_EXACTLY, _FACTS_AT_ONCE = 1000, 1250
_ADJUSTING = {"epochs": 6, "lr": 0.002, "batch_size": 96}


def fit_quietly(ranker: Ranker, lists: CandidateLists, settings: PathsSettings, job: Job) -> Ranker:
    """A few seconds of training, which need no checkpoint."""
    trainer = Trainer(ranker, ListRanking(ranker, lists, None, job.data, settings, job.seed), settings, job.seed)
    if trainer.fit(Deadline()).stop == "interrupted":
        raise KeyboardInterrupt
    return ranker


class Trial(NamedTuple):
    """`rankers[i]` was fitted without half i of the facts, so `mrr` is from facts that no ranker had seen."""

    rankers: list[Ranker]
    mrr: float


class ValidationFit:
    def __init__(self, scorer: PathScorer, settings: PathsSettings, job: Job) -> None:
        self.settings, self.job = replace(settings, **_ADJUSTING), job
        data, rng = job.data, np.random.default_rng(job.seed)
        missing = data.valid[~data.graph.answers.contains(data.valid)]
        facts = rng.permutation(sample_rows(missing, settings.valid_triples, job.seed))
        drawn: list[tuple[Ids, CandidateLists]] = []
        for part in np.array_split(facts, 2 + len(facts) // _FACTS_AT_ONCE // 2 * 2):
            if len(part) and (len(drawn) < 2 or job.deadline.left > 0):
                drawn.append((part, candidate_lists(scorer, part, data.known, settings.candidates, rng)))
        dealt = [list(zip(*drawn[first::2], strict=True)) for first in range(min(2, len(drawn)))]
        self.halves = [np.concatenate(parts) for parts, _ in dealt]
        self.halved = [CandidateLists.join(list(lists)) for _, lists in dealt]
        self.can_fit = sum(map(len, self.halves)) >= FEWEST_TO_FIT

    def with_hints(self, columns: list[int]) -> "ValidationFit":
        narrowed = copy(self)
        narrowed.halved = [lists._replace(hints=lists.hints[..., columns]) for lists in self.halved]
        return narrowed

    @property
    def lists(self) -> CandidateLists | None:
        return CandidateLists.join(self.halved) if self.halved else None

    def estimate(self, rankers: list[Ranker]) -> float:
        """The MRR on the lists, with a ranker for each half."""
        return float((1 / np.concatenate(list(map(estimated_ranks, rankers, self.halved)))).mean())

    def trial(self, ranker: Ranker) -> Trial:
        rankers = [fit_quietly(deepcopy(ranker), lists, self.settings, self.job) for lists in reversed(self.halved)]
        return Trial(rankers, self.estimate(rankers))

    def fit(self, ranker: Ranker) -> None:
        fit_quietly(ranker, CandidateLists.join(self.halved), self.settings, self.job)

    def exact(self, scorers: list[PathScorer]) -> Metrics | None:
        """Full ranking of a sample of each half, by that half's scorer."""
        graph, ranks = self.job.data.graph, []
        pool = np.arange(graph.num_entities)
        for scorer, half in zip(scorers, self.halves, strict=False):
            queries = with_inverses(half[: _RANKED_EXACTLY // 2], graph.num_relations)
            ranks.append(full_ranks(scorer, queries, self.job.data.known, pool))
        if not ranks:
            return None
        return {**rank_metrics(np.concatenate(ranks)), "protocol": "full", "side": "both", "candidates": len(pool)}
