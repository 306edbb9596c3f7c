"""Fitting `auto`: path evidence first, then learned models in the time left, then the mix that does best."""

from dataclasses import replace
from time import monotonic

from msgspec.structs import replace as changed

from kgtoolkit.models.auto import CHOICES, LEARNED, Auto, AutoSettings, learned_settings
from kgtoolkit.models.hints import LearnedHints
from kgtoolkit.models.path_scorer import PathScorer
from kgtoolkit.models.paths import PathsSettings, Ranker
from kgtoolkit.notices import notify
from kgtoolkit.training.job import Job
from kgtoolkit.training.loop import Record
from kgtoolkit.training.one_against_all import OneAgainstAll
from kgtoolkit.training.path_fitting import fit_stages
from kgtoolkit.training.validation_fit import FEWEST_TO_FIT, Trial, ValidationFit

_LEAST_GAIN = 0.001
_LEAST_SECONDS = 3
# Past so many facts, a learned model is tried only if there is time for about an epoch at its pace.
_ALWAYS_TRIED_UP_TO, _FACTS_A_SECOND = 500_000, {"complex": 50_000, "hogrn": 10_000}
_SHARE_OF_TIME_LEFT = {"complex": 0.75, "hogrn": 1.0}
_SHARE_FOR_MIXING = 0.8  # of the time that path evidence took, which scales as the mixing does


def fit_auto(model: Auto, settings: AutoSettings, job: Job) -> Record:
    started, plain = monotonic(), PathsSettings()
    model.choice.fill_(-1)  # a warm start brings the earlier run's
    model.quality.zero_()
    ranking = changed(settings, epochs=min(settings.epochs, plain.epochs), dim=plain.dim)
    record, unadjusted = fit_stages(model.paths, ranking, job.within(0.7))
    mined, history = record.summary, [{"stage": "paths", **row} for row in record.history]
    record = replace(record, history=history, summary=f"Chose path evidence alone. {mined}")
    if record.stop == "interrupted":
        return record
    job.publish(model.state_dict(), replace(record, stop=None))
    if not settings.fit_validation or len(job.data.valid) < FEWEST_TO_FIT:
        reason = "There are too few validation facts" if settings.fit_validation else "It may not use validation facts"
        return replace(record, summary=f"{record.summary} {reason} to weigh a learned model.")
    learning = replace(job, deadline=job.deadline.earlier(_SHARE_FOR_MIXING * (monotonic() - started)))
    trained = _train_learned(model, settings, learning, record)
    if not trained:
        return replace(record, stop="time limit", summary=f"{record.summary} No time was left for a learned model.")
    return _mix(model, trained, unadjusted, ranking, job, record, mined)


def _train_learned(model: Auto, settings: AutoSettings, job: Job, record: Record) -> list[str]:
    """Their epochs join `record`."""
    trained = []
    for position, name in enumerate(LEARNED):
        stage = job.within(_SHARE_OF_TIME_LEFT[name])
        facts = len(job.data.graph)
        if stage.deadline.left < (facts / _FACTS_A_SECOND[name] if facts > _ALWAYS_TRIED_UP_TO else _LEAST_SECONDS):
            continue
        notify(f"Trying {name} as further evidence.")
        part, own = model.part(name), learned_settings(name, settings.dim, job.data.graph.num_entities)
        own = changed(own, epochs=settings.epochs, batching=settings.batching)
        result = stage.train(name, part, OneAgainstAll(part, job.data, own, job.seed), own)
        if result.stop == "interrupted":
            raise KeyboardInterrupt
        record.history += [{"stage": name, **row} for row in result.history]
        record.stop = "time limit" if result.stop == "time limit" else record.stop
        if result.validation:
            model.quality[position] = result.validation["mrr"]
            trained.append(name)
    return trained


def _mix(
    model: Auto, trained: list[str], base: Ranker, settings: PathsSettings, job: Job, record: Record, mined: str
) -> Record:
    graph = job.data.graph
    features, scorers = model.paths.features(graph), {name: model.learned_scorer(name, graph) for name in trained}

    def started(choice: str) -> Ranker:
        ranker = model.ranker(choice)
        ranker.load_state_dict(
            {name: value for name, value in base.state_dict().items() if "hint" not in name}, strict=False
        )
        return ranker

    def scorer(ranker: Ranker, choice: str) -> PathScorer:
        return PathScorer(ranker, features, LearnedHints([scorers[name] for name in choice.split("+")]))

    everything = "+".join(trained)
    validation = ValidationFit(scorer(started(everything), everything), settings, job, 0.4)
    without = validation.with_hints([])
    best, alone = None, max(without.trial(base).mrr, without.estimate([base, base])) if validation.can_fit else 1.0
    trials: dict[str, tuple[ValidationFit, Trial]] = {}
    for choice in CHOICES:
        names = choice.split("+")
        if validation.can_fit and set(names) <= set(trained) and (job.deadline.left > 0 or not trials):
            narrowed = validation.with_hints([2 * trained.index(name) + way for name in names for way in (0, 1)])
            trials[choice] = narrowed, narrowed.trial(started(choice))
            if trials[choice][1].mrr > (trials[best][1].mrr if best else alone) + _LEAST_GAIN:
                best = choice
    unhelpful = f"{record.summary} Adding {' or '.join(trained)} did not help on validation."
    if best is None:
        return replace(record, summary=unhelpful)
    # The lists only estimate ranks, so full ranking has the last word.
    narrowed, trial = trials[best]
    metrics, before = narrowed.exact([scorer(ranker, best) for ranker in trial.rankers]), record.validation
    if metrics and before and metrics["queries"] != before["queries"]:  # figures of other facts do not compare
        return replace(record, stop="time limit", summary=f"{record.summary} No time was left to test a learned model.")
    if not metrics or not before or metrics["mrr"] <= before["mrr"]:
        return replace(record, summary=unhelpful)
    narrowed.fit(model.ranker(best), trial)
    model.choice.fill_(CHOICES.index(best))
    gain = f"which adds {metrics['mrr'] - before['mrr']:.3f} to the validation MRR"
    return replace(
        record, validation=metrics, summary=f"Chose path evidence with {best.replace('+', ' and ')}, {gain}. {mined}"
    )
