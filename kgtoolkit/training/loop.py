"""The one training loop."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Literal, TypeAlias

import numpy as np
import torch

from kgtoolkit import team
from kgtoolkit.errors import KGError
from kgtoolkit.evaluation import Metrics
from kgtoolkit.models import Settings
from kgtoolkit.models.base import Trainable
from kgtoolkit.notices import notify, progress, shows_progress
from kgtoolkit.training.deadline import Deadline, clock_text
from kgtoolkit.training.objectives import Objective

Weights: TypeAlias = dict[str, torch.Tensor]
Stop: TypeAlias = Literal["all epochs done", "no more improvement", "time limit", "interrupted"]

_SMALLEST_SHRUNK_BATCH = 32
_STEPS_BETWEEN_UPKEEP = 8
_MOST_UPKEEPS_OF_SPARSE_TABLES = 16  # in an epoch
_SECONDS_BETWEEN_LOG_LINES = 30


@dataclass
class Record:
    """How training has gone so far."""

    history: list[dict[str, Any]] = field(default_factory=list)
    best_epoch: int = 0
    validation: Metrics | None = None
    averages: int = 0
    stop: Stop | None = None
    summary: str = ""

    @property
    def has_model(self) -> bool:
        """Rules can answer before any epoch has run."""
        return bool(self.best_epoch or self.summary)


def snapshot(model: torch.nn.Module) -> Weights:
    return {name: tensor.detach().clone() for name, tensor in model.state_dict().items()}


class Trainer:
    """Fits a model to an objective, and leaves it with the weights that did best on validation.

    Each epoch's randomness comes from the seed and the epoch's number alone, so a resumed run equals an unbroken one.
    """

    def __init__(self, model: Trainable, objective: Objective, settings: Settings, seed: int) -> None:
        self.model, self.objective, self.settings, self.seed = model, objective, settings, seed
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        rows = objective.row_optimizer
        dense = [parameter for parameter in self.parameters if not (rows and rows.updates(parameter))]
        optimizer = {"adam": torch.optim.Adam, "adagrad": torch.optim.Adagrad}[settings.optimizer]
        fused = settings.optimizer == "adam" or model.device.type == "cpu"
        self.optimizers = {"optimizer": optimizer(dense, settings.lr, weight_decay=settings.weight_decay, fused=fused)}
        self.optimizers |= {"row_optimizer": rows} if rows else {}
        self.judged = deepcopy(model) if settings.averaging else model
        self.best, self.record = snapshot(model), Record()
        least = min(settings.least_steps, objective.size // (_SMALLEST_SHRUNK_BATCH * team.size()))
        self.steps = max(math.ceil(objective.size / settings.batch_size), least)
        if team.size() > 1 and objective.size // self.steps < 2 * team.size():
            raise KGError(f"{team.size()} processes need two examples each in a step. Raise batch_size, or use fewer.")
        self._stride = max(_STEPS_BETWEEN_UPKEEP, self.steps // _MOST_UPKEEPS_OF_SPARSE_TABLES * bool(rows))
        self._validation_seconds = objective.validation_seconds

    def fit(self, deadline: Deadline, on_epoch: Callable[["Trainer", bool], None] = lambda *_: None) -> Record:
        """`on_epoch(trainer, whole)` follows each epoch; `whole` is False for one that the time limit cut short."""
        record, logged = self.record, monotonic()
        record.stop, gpus = None, [self.model.device] * (self.model.device.type == "cuda")
        try:
            with progress("Training", self.settings.epochs) as update, torch.random.fork_rng(devices=gpus):
                while (stop := self._reason_to_stop(deadline)) is None:
                    whole = self._run_epoch(deadline, update)
                    on_epoch(self, whole)
                    if not whole:
                        stop = "time limit"
                        break
                    update(len(record.history), description=self._status())
                    if not shows_progress() and monotonic() - logged > _SECONDS_BETWEEN_LOG_LINES:
                        logged = monotonic()
                        notify(f"{self._status()}; at most {clock_text(self._seconds_left(deadline))} left")
        except KeyboardInterrupt:
            stop = "interrupted"
        record.stop = stop
        self.model.load_state_dict(self.best)
        self.model.eval()
        return record

    @property
    def _closing_seconds(self) -> float:
        """On a large graph, saving the model and calibrating it take about as long as its validation."""
        return self._validation_seconds * (2 if self.objective.row_optimizer else 1)

    def _reason_to_stop(self, deadline: Deadline) -> Stop | None:
        done = len(self.record.history)
        if done >= self.settings.epochs:
            return "all epochs done"
        if done - self.record.best_epoch >= self.settings.patience:
            return "no more improvement"
        return "time limit" if done and team.anyone(deadline.left < 2 * self._closing_seconds) else None

    def _run_epoch(self, deadline: Deadline, update: Callable[..., None]) -> bool:
        epoch, started = len(self.record.history) + 1, monotonic()
        rng = np.random.default_rng([self.seed, epoch])
        torch.manual_seed(int(rng.integers(2**63)))
        self.model.train().begin_epoch(epoch, self.settings.epochs)
        # Batches of one size, so that batch norm never meets a last one with a single example.
        batches, losses = np.array_split(rng.permutation(self.objective.size), self.steps), []
        for step, examples in enumerate(batches, 1):
            losses.append(self.step(examples, rng))
            out_of_time = team.anyone(deadline.left < self._closing_seconds)
            if step % self._stride == 0 or step == self.steps or out_of_time:
                self._keep_up((step - 1) % self._stride + 1)
            if out_of_time:
                break
            update(epoch - 1 + step / self.steps)
        self._judge({"epoch": epoch, "seconds": round(monotonic() - started, 3), "loss": float(np.mean(losses))})
        return len(losses) == self.steps

    def step(self, examples: np.ndarray, rng: np.random.Generator) -> float:
        loss = self.objective.loss(examples, rng)
        if not math.isfinite(value := team.summed(loss.item())):
            kept = f" The model of epoch {self.record.best_epoch} is kept." if self.record.best_epoch else ""
            raise KGError(
                f"The loss became NaN or infinite in epoch {len(self.record.history) + 1}."
                f" Try a lower lr than {self.settings.lr:g}.{kept}"
            )
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()
        team.sum_gradients(self.parameters)
        for optimizer in self.optimizers.values():
            optimizer.step()
        return value

    def _keep_up(self, steps: int) -> None:
        """The work that costs as much as the model is large."""
        self.objective.tend(steps, self.steps)
        team.copy_from_leader(self.model.buffers())  # each member's batch norms have seen its own share
        if self.settings.averaging:
            self._update_average()

    @torch.no_grad()
    def _update_average(self) -> None:
        """An exponential mean of the weights, in which an epoch's age multiplies its share by `averaging`."""
        self.record.averages += 1
        decay = self.settings.averaging ** (1 / math.ceil(self.steps / self._stride))
        # Early weights are far from the rest, so the mean never reaches back past the last fifth of training.
        share = max(1 - decay, 5 / (self.record.averages + 4))
        for mean, current in zip(self.judged.state_dict().values(), self.model.state_dict().values(), strict=True):
            if mean.is_floating_point():
                mean.lerp_(current, share)
            else:
                mean.copy_(current)

    def _judge(self, row: dict[str, Any]) -> None:
        record, started = self.record, monotonic()
        metrics = self.objective.validate(self.judged)
        self._validation_seconds = monotonic() - started
        if metrics is None or record.validation is None or metrics["mrr"] > record.validation["mrr"]:
            self.best, record.best_epoch, record.validation = snapshot(self.judged), row["epoch"], metrics
        else:
            self.model.stalled(row["epoch"] - record.best_epoch)
        record.history.append({**row, "valid_mrr": metrics and metrics["mrr"]})

    def _status(self) -> str:
        row, best = self.record.history[-1], self.record.validation
        judged = f", validation MRR {row['valid_mrr']:.3f} (best {best['mrr']:.3f})" if best else ""
        return f"Epoch {row['epoch']}: loss {row['loss']:.4g}{judged}"

    def _seconds_left(self, deadline: Deadline) -> float:
        history = self.record.history
        return min(
            deadline.left, (self.settings.epochs - len(history)) * (history[-1]["seconds"] + self._validation_seconds)
        )
