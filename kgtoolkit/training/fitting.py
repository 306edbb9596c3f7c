"""How each kind of model is fitted."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from kgtoolkit.models import Model
from kgtoolkit.models.auto import Auto
from kgtoolkit.models.embedding import EmbeddingModel
from kgtoolkit.models.paths import Paths
from kgtoolkit.models.subgraph import SubgraphModel
from kgtoolkit.training.auto_fitting import fit_auto
from kgtoolkit.training.job import Job
from kgtoolkit.training.loop import Record, Weights
from kgtoolkit.training.one_against_all import OneAgainstAll
from kgtoolkit.training.path_fitting import fit_paths
from kgtoolkit.training.sampled_negatives import SampledNegatives


def _in_one_stage(objective: Any, model: Model, settings: Any, job: Job) -> Record:
    return job.train("model", model, objective(model, job.data, settings, job.seed), settings, whole_model=True)


_PROCEDURES: dict[type, Callable[[Any, Any, Job], Record]] = {
    EmbeddingModel: partial(_in_one_stage, OneAgainstAll),
    SubgraphModel: partial(_in_one_stage, SampledNegatives),
    Paths: fit_paths,
    Auto: fit_auto,
}


def fit(model: Model, settings: Any, job: Job) -> Record:
    """Leaves the model with the weights that did best on validation, also after Ctrl-C."""
    procedure = next(procedure for kind, procedure in _PROCEDURES.items() if isinstance(model, kind))
    latest = [Record()]

    def publish(weights: Weights, record: Record) -> None:
        latest[0] = deepcopy(record)
        job.publish(weights, record)

    try:
        return procedure(model, settings, replace(job, publish=publish))
    except KeyboardInterrupt:  # between stages: a published model changes only in the last step of a later one
        return replace(latest[0], stop="interrupted")
