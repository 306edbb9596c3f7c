"""The path ranker's objective."""

import numpy as np
import torch
from torch.nn import functional

from kgtoolkit.evaluation import Metrics
from kgtoolkit.evaluation.protocols import rank_metrics
from kgtoolkit.graph import Dataset, Ids
from kgtoolkit.models.paths import PathsSettings
from kgtoolkit.nn.path_ranker import PathRanker
from kgtoolkit.training.candidate_lists import CandidateLists, list_scores
from kgtoolkit.training.objectives import Objective


@torch.no_grad()
def estimated_ranks(ranker: PathRanker, lists: CandidateLists) -> np.ndarray:
    """Good for choosing among rankers. A rival left off a list flatters the MRR a little, so none is reported."""
    ranks = []
    for rows in np.array_split(np.arange(len(lists.relation)), 1 + len(lists.relation) // 512):
        part = lists.take(rows)
        scores = list_scores(ranker, part)
        ahead = (1 + (scores[:, 1:] - scores[:, :1]).sign()) / 2
        ranks.append(1 + (ahead * part.log_weight[:, 1:].exp()).sum(1))
    return torch.cat(ranks).numpy()


class ListRanking(Objective):
    """A softmax over each list, which estimates the one over all entities.

    A softmax leaves each relation's scores free to shift. A little logistic loss anchors them as log-odds.
    """

    def __init__(
        self,
        ranker: PathRanker,
        fitted: CandidateLists,
        judged: CandidateLists | None,
        data: Dataset,
        settings: PathsSettings,
        seed: int,
    ) -> None:
        super().__init__(data, settings, seed)
        self.ranker, self.fitted, self.judged, self.settings = ranker, fitted, judged, settings
        self.size = len(fitted.relation)

    def loss(self, examples: Ids, rng: np.random.Generator) -> torch.Tensor:
        lists = self.fitted.take(examples)
        scores = list_scores(self.ranker, lists)
        listwise = -(scores + lists.log_weight).log_softmax(1)[:, 0]
        wrong = (functional.softplus(scores[:, 1:]) * lists.log_weight[:, 1:].exp()).sum(1)
        # The logarithm keeps one heavy list, or an untrained ranker, from swamping the step.
        logistic = functional.softplus(-scores[:, 0]) + 20 * (wrong / 20).log1p()
        return (listwise + self.settings.anchor * logistic).mean()

    def validate(self, model: PathRanker) -> Metrics | None:
        return self.judged and {**rank_metrics(estimated_ranks(model, self.judged)), "protocol": "estimated"}
