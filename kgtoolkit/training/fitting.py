"""How each kind of model is fitted."""

from typing import Any

from kgtoolkit.models import Model
from kgtoolkit.models.embedding import EmbeddingModel
from kgtoolkit.models.mines import MINES
from kgtoolkit.training.job import Job
from kgtoolkit.training.loop import Record
from kgtoolkit.training.objectives import OneAgainstAll
from kgtoolkit.training.sampled_negatives import SampledNegatives

_OBJECTIVES: dict[type[Model], Any] = {EmbeddingModel: OneAgainstAll, MINES: SampledNegatives}


def fit(model: Model, settings: Any, job: Job) -> Record:
    """Leaves the model with the weights that did best on validation."""
    objective = next(objective for kind, objective in _OBJECTIVES.items() if isinstance(model, kind))
    return job.train("model", model, objective(model, job.data, settings, job.seed), settings, whole_model=True)
