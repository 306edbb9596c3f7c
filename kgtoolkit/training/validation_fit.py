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
from kgtoolkit.training.job import Job
from kgtoolkit.training.list_ranking import ListRanking, estimated_ranks
from kgtoolkit.training.loop import Trainer
from kgtoolkit.training.pacing import paced

FEWEST_TO_FIT = 100

_RANKED_EXACTLY, _FACTS_AT_ONCE = 1000, 1250
_FEWEST_RANKED, _MOST_SCORES, _SCORES_HOWEVER_LATE = 50, 5 * 10**8, 10**6
_SHARE_FOR_A_PART = 0.3
_ADJUSTING = {"epochs": 6, "lr": 0.002, "batch_size": 96}


def fit_quietly(ranker: Ranker, lists: CandidateLists, settings: PathsSettings, job: Job) -> bool:
    """A few seconds of training, which need no checkpoint. Says whether there was time for all of it."""
    trainer = Trainer(ranker, ListRanking(ranker, lists, None, job.data, settings, job.seed), settings, job.seed)
    if (stop := trainer.fit(job.deadline).stop) == "interrupted":
        raise KeyboardInterrupt
    return stop != "time limit"


class Trial(NamedTuple):
    """`rankers[i]` was fitted without half i of the facts, so `mrr` is from facts that no ranker had seen."""

    rankers: list[Ranker]
    mrr: float


class ValidationFit:
    """Its lists take about `share` of the job's time, and each later step leaves time for those that follow."""

    def __init__(self, scorer: PathScorer, settings: PathsSettings, job: Job, share: float) -> None:
        self.settings, self.job = replace(settings, **_ADJUSTING), job
        data, rng, listing = job.data, np.random.default_rng(job.seed), job.deadline.share(share)
        missing = data.valid[~data.graph.answers.contains(data.valid)]
        facts = rng.permutation(sample_rows(missing, settings.valid_triples, job.seed))
        drawn: list[tuple[Ids, CandidateLists]] = []
        for part in np.array_split(facts, 2 + len(facts) // _FACTS_AT_ONCE // 2 * 2):
            if len(part) and (len(drawn) < 2 or listing.left > 0):
                drawing = data.known, settings.candidates, rng, job.deadline.share(_SHARE_FOR_A_PART)
                drawn.append((part, candidate_lists(scorer, part, *drawing)))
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
        rankers = [deepcopy(ranker) for _ in self.halved]
        for each, lists in zip(rankers, reversed(self.halved), strict=True):
            fit_quietly(each, lists, self.settings, self.job.within(_SHARE_FOR_A_PART))
        return Trial(rankers, self.estimate(rankers))

    def fit(self, ranker: Ranker, trial: Trial, share: float = 1) -> None:
        """On both halves, or if that takes more than `share` of the time left, as the trial did on one."""
        if not fit_quietly(ranker, CandidateLists.join(self.halved), self.settings, self.job.within(share)):
            ranker.load_state_dict(trial.rankers[0].state_dict())

    def exact(self, scorers: list[PathScorer]) -> Metrics | None:
        """Full ranking of a sample of each half, by that half's scorer, in the time left."""
        graph, ranks = self.job.data.graph, []
        pool, each = np.arange(graph.num_entities), min(_RANKED_EXACTLY // 2, _MOST_SCORES // graph.num_entities // 4)
        for position, (scorer, half) in enumerate(zip(scorers, self.halves, strict=False)):
            relations = half[:each, 1:2] + np.array([0, graph.num_relations])
            count = min(len(half), max(_FEWEST_RANKED // 2, scorer.features.affordable(relations.ravel()) // 2))
            deadline = self.job.deadline.share(1 / (len(self.halves) - position))
            for part in paced(count, 1 + _SCORES_HOWEVER_LATE // len(pool), deadline):
                asked = with_inverses(half[part], graph.num_relations)
                ranks.append(full_ranks(scorer, asked, self.job.data.known, pool))
        if not ranks:
            return None
        return {**rank_metrics(np.concatenate(ranks)), "protocol": "full", "side": "both", "candidates": len(pool)}
