"""Fitting `paths`: mine the rules, train the ranker on hidden training facts, then adjust it on validation."""

from copy import deepcopy
from dataclasses import replace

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


def fit_paths(model: Paths, settings: PathsSettings, job: Job) -> Record:
    return fit_stages(model, settings, job)[0]


def fit_stages(model: Paths, settings: PathsSettings, job: Job) -> tuple[Record, Ranker]:
    """Also gives the ranker as it was before it met validation facts."""
    graph, ranker = job.data.graph, model.ranker
    with progress("Mining rules", 1):
        model.learn_rules(graph)
    lists = _training_lists(model, settings, job.within(0.45))
    scorer = model.bind(graph)
    validation, record = ValidationFit(scorer, settings, job.within(0.3)), Record(stop="all epochs done")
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
        validation.fit(ranker)
        judged, record.summary = trial.rankers, f"{record.summary} The ranker was adjusted on validation facts."
    return replace(
        record, validation=validation.exact([PathScorer(each, scorer.features) for each in judged])
    ), unadjusted


def _training_lists(model: Paths, settings: PathsSettings, job: Job) -> CandidateLists | None:
    """The first facts warm the ranker up, so that it draws telling wrong answers from then on."""
    graph, rng, seen = job.data.graph, np.random.default_rng(job.seed), 0
    parts: list[CandidateLists] = []
    with progress("Hiding facts to learn from", min(len(graph), settings.examples)) as update:
        for features, hidden in hidden_folds(graph, model.bounds.numpy(), settings.examples, rng):
            drawing = job.data.known, settings.candidates, rng
            if not parts:
                first = candidate_lists(PathScorer(model.ranker, features), hidden[:_WARM_UP_FACTS], *drawing)
                fit_quietly(model.ranker, first, changed(settings, epochs=4, batch_size=32), job)
            scorer = PathScorer(model.ranker, features)
            for facts in np.array_split(hidden, 1 + len(hidden) // _FACTS_AT_ONCE):
                parts.append(candidate_lists(scorer, facts, *drawing))
                update(seen := seen + len(facts))
                if job.deadline.left < 0:
                    return CandidateLists.join(parts)
    return CandidateLists.join(parts) if parts else None
