"""All that a trainer needs to go on from its last whole epoch."""

import shutil
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from kgtoolkit.errors import KGError
from kgtoolkit.files import atomic_write, writing
from kgtoolkit.interrupts import uninterrupted
from kgtoolkit.training.loop import Record, Trainer, Weights
from kgtoolkit.training.row_adagrad import RowAdagrad
from kgtoolkit.training.tensor_files import StoredTensors, write_tensors

DAMAGE = (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError)


def _check_shapes(states: dict[int, Weights], optimizer: torch.optim.Optimizer) -> None:
    """torch does not, and its fused steps would write out of bounds."""
    parameters = optimizer.param_groups[0]["params"]
    for index, state in states.items():
        shape = parameters[index].shape[: 1 if isinstance(optimizer, RowAdagrad) else None]
        if any(value.shape != (() if name == "step" else shape) for name, value in state.items()):
            raise ValueError("the optimizer's state is that of other parameters")


def _load(trainer: Trainer, names: Iterable[str], read: Callable[[str], torch.Tensor], notes: dict[str, Any]) -> None:
    """One group at a time, so that the whole checkpoint is never held beside the trainer."""

    def group(prefix: str) -> Weights:
        return {name.removeprefix(f"{prefix}/"): read(name) for name in names if name.startswith(f"{prefix}/")}

    trainer.best = {}
    trainer.model.load_state_dict(group("last"))
    if trainer.judged is not trainer.model:
        trainer.judged.load_state_dict(group("averaged"))
    for name, optimizer in trainer.optimizers.items():
        states = {index: group(f"{name}/{index}") for index in range(len(trainer.parameters))}
        stepped = {index: state for index, state in states.items() if state}
        _check_shapes(stepped, optimizer)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": stepped})
    trainer.best, trainer.record = group("best"), Record(**notes)


class Checkpoints:
    """One checkpoint for each stage of training, in `folder` or else in memory."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._held: dict[str, tuple[Weights, dict[str, Any]]] = {}

    def save(self, stage: str, trainer: Trainer) -> None:
        groups = {"last": trainer.model.state_dict(), "best": trainer.best}
        if trainer.judged is not trainer.model:
            groups["averaged"] = trainer.judged.state_dict()
        for name, optimizer in trainer.optimizers.items():
            groups |= {f"{name}/{index}": state for index, state in optimizer.state_dict()["state"].items()}
        tensors = {f"{group}/{name}": value for group, members in groups.items() for name, value in members.items()}
        if self.folder:
            write_tensors(_file_to_write(self.folder, stage), tensors, asdict(trainer.record))
            return
        with uninterrupted():
            self._held.pop(stage, None)  # first, so that there are never two
            copies = {name: value.to("cpu", copy=True) for name, value in tensors.items()}
            self._held[stage] = copies, asdict(trainer.record)

    def restore(self, stage: str, trainer: Trainer) -> bool:
        if stage in self._held:
            tensors, notes = self._held[stage]
            _load(trainer, tensors, lambda name: tensors[name].clone(), deepcopy(notes))
            return True
        if not (path := self._files().get(stage)):
            return False
        try:
            stored = StoredTensors(path)
            _load(trainer, stored, stored.__getitem__, stored.notes)
        except DAMAGE as error:
            raise KGError(
                f"The checkpoint {path.name} in {self.folder} is damaged. Delete it to train that stage again."
            ) from error
        return True

    def copy_to(self, other: "Checkpoints") -> None:
        """`other` has a folder."""
        assert other.folder
        for stage, (tensors, notes) in self._held.items():
            write_tensors(_file_to_write(other.folder, stage), tensors, notes)
        for stage, path in self._files().items():
            with atomic_write(_file_to_write(other.folder, stage)) as scratch:
                shutil.copyfile(path, scratch)

    def _files(self) -> dict[str, Path]:
        return {path.stem: path for path in self.folder.glob("*.safetensors")} if self.folder else {}


def _file_to_write(folder: Path, stage: str) -> Path:
    with writing(folder):
        folder.mkdir(exist_ok=True)
    return folder / f"{stage}.safetensors"
