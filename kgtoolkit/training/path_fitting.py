"""Fitting `paths`: mine the rules, train the ranker on hidden training facts, then adjust it on validation."""

from copy import deepcopy
from dataclasses import replace
from time import monotonic

import numpy as np
from msgspec.structs import replace as changed

from kgtoolkit.models.path_scorer import PathScorer
from kgtoolkit.models.paths import Paths, PathsSettings, Ranker
from kgtoolkit.notices import progress
from kgtoolkit.training.candidate_lists import CandidateLists, candidate_lists, hidden_folds
from kgtoolkit.training.job import Job
from kgtoolkit.training.list_ranking import ListRanking
from kgtoolkit.training.loop import Record
from kgtoolkit.training.validation_fit import ValidationFit, fit_quietly

_WARM_UP_FACTS, _FACTS_AT_ONCE = 1000, 2500
_LEAST_STEPS_AN_EPOCH = 60
_SHARE_FOR_MINING = 0.2
_FEW_FACTS = 20_000  # so few that mining them again is quick, however long it took with kernels to compile


def fit_paths(model: Paths, settings: PathsSettings, job: Job) -> Record:
    return fit_stages(model, settings, job)[0]


def fit_stages(model: Paths, settings: PathsSettings, job: Job) -> tuple[Record, Ranker]:
    """Also gives the ranker as it was before it met validation facts."""
    graph, ranker = job.data.graph, model.ranker
    started = monotonic()
    with progress("Mining rules", 1):
        model.learn_rules(graph, _SHARE_FOR_MINING * job.deadline.left)
    lists, hurried = _training_lists(model, settings, job.within(0.6), monotonic() - started)
    scorer = model.bind(graph)
    validation, record = ValidationFit(scorer, settings, job, 0.3), Record(stop="all epochs done")
    if lists:
        batch_size = min(settings.batch_size, max(16, len(lists.relation) // _LEAST_STEPS_AN_EPOCH))
        sized = changed(settings, batch_size=batch_size)
        objective = ListRanking(ranker, lists, validation.lists, job.data, sized, job.seed)
        record = job.within(0.6).train("ranker", ranker, objective, sized)
    record.summary = f"Mined {len(model.rule_keys):,} rules of up to {len(model.bounds) - 1} steps."
    unadjusted = deepcopy(ranker)
    if record.stop == "interrupted":
        return record, unadjusted
    judged = [unadjusted, unadjusted]
    if (
        settings.fit_validation
        and validation.can_fit
        and (trial := validation.trial(ranker)).mrr > validation.estimate(judged)
    ):
        validation.fit(ranker, trial, 0.5)
        judged, record.summary = trial.rankers, f"{record.summary} The ranker was adjusted on validation facts."
    metrics = validation.exact([PathScorer(each, scorer.features) for each in judged])
    return replace(record, validation=metrics, stop="time limit" if hurried else record.stop), unadjusted


def _training_lists(
    model: Paths, settings: PathsSettings, job: Job, mining_seconds: float
) -> tuple[CandidateLists | None, bool]:
    """The first facts warm the ranker up, so that it draws telling wrong answers from then on.

    Also says whether the time limit left some facts out.
    """
    graph, rng, seen = job.data.graph, np.random.default_rng(job.seed), 0
    parts: list[CandidateLists] = []
    folds, enough = hidden_folds(graph, model.bounds.numpy(), settings.examples, rng), job.deadline.share(0.75)
    drawing = job.data.known, settings.candidates, rng
    with progress("Hiding facts to learn from", min(len(graph), settings.examples)) as update:
        while (job.deadline.left > mining_seconds and enough.left > 0) or (not parts and len(graph) <= _FEW_FACTS):
            if (fold := next(folds, None)) is None:
                return CandidateLists.join(parts) if parts else None, False
            features, hidden = fold
            if not parts:
                warming = job.within(0.5)
                scorer, facts = PathScorer(model.ranker, features), hidden[:_WARM_UP_FACTS]
                first = candidate_lists(scorer, facts, *drawing, warming.deadline.share(0.7))
                fit_quietly(model.ranker, first, changed(settings, epochs=4, batch_size=32), warming)
            scorer = PathScorer(model.ranker, features)
            for facts in np.array_split(hidden, 1 + len(hidden) // _FACTS_AT_ONCE):
                if not parts or enough.left > 0:
                    parts.append(candidate_lists(scorer, facts, *drawing, job.deadline))
                    update(seen := seen + len(facts))
    return CandidateLists.join(parts) if parts else None, True
