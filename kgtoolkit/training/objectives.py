"""What differs between models in training: the examples, their loss, and how progress is judged."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch

from kgtoolkit.evaluation import Metrics, evaluate
from kgtoolkit.evaluation.protocols import sample_rows
from kgtoolkit.graph import Dataset, Ids
from kgtoolkit.models import Settings
from kgtoolkit.training.row_adagrad import RowAdagrad


class Objective(ABC):
    """`size` examples, which the loop shuffles and cuts into batches."""

    size: int
    validation_seconds = 0.0  # a guess, for a time limit to allow for before the first validation has been timed
    row_optimizer: RowAdagrad | None = None  # of tables so large that a step may touch only a few of their rows

    def __init__(self, data: Dataset, settings: Settings, seed: int) -> None:
        self.data, self.graph, self.seed = data, data.graph, seed
        self.valid = sample_rows(data.valid, settings.valid_triples, seed)

    @abstractmethod
    def loss(self, examples: Ids, rng: np.random.Generator) -> torch.Tensor:
        """This process's part of the batch's loss: see `team`."""

    def tend(self, steps: int, steps_in_epoch: int) -> None:  # noqa: B027
        """Work on whole tables, which would be too slow for every step. Called after some `steps`."""

    def validate(self, model: Any) -> Metrics | None:
        """Validation figures, of which "mrr" selects the best epoch. None where there is no validation split."""
        return evaluate(model.bind(self.graph), self.valid, self.data.known) if len(self.valid) else None
