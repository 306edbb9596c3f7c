"""All that a trainer needs to go on from its last whole epoch."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError

from kgtoolkit.errors import KGError
from kgtoolkit.files import atomic_write
from kgtoolkit.training.loop import Record, Trainer, Weights

_NOTES = "notes.json"


def pack(tensors: Weights, notes: dict[str, Any]) -> bytes:
    """Tensors with the notes that describe them, in one safetensors file so that the two never disagree."""
    encoded = torch.frombuffer(bytearray(json.dumps(notes).encode()), dtype=torch.uint8)
    return safetensors.torch.save({_NOTES: encoded} | {name: value.contiguous() for name, value in tensors.items()})


def unpack(content: bytes) -> tuple[Weights, dict[str, Any]]:
    tensors = safetensors.torch.load(content)
    return tensors, json.loads(tensors.pop(_NOTES).numpy().tobytes())


def _below(prefix: str, tensors: Weights) -> Weights:
    return {name.removeprefix(f"{prefix}/"): value for name, value in tensors.items() if name.startswith(f"{prefix}/")}


class Checkpoints:
    """One checkpoint for each stage of training, in `folder` or else in memory."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._held: dict[str, bytes] = {}

    def save(self, stage: str, trainer: Trainer) -> None:
        groups = {"last": trainer.model.state_dict(), "best": trainer.best}
        if trainer.judged is not trainer.model:
            groups["averaged"] = trainer.judged.state_dict()
        for name, optimizer in trainer.optimizers.items():
            groups |= {f"{name}/{index}": state for index, state in optimizer.state_dict()["state"].items()}
        tensors = {f"{group}/{name}": value for group, members in groups.items() for name, value in members.items()}
        self._write(stage, pack(tensors, asdict(trainer.record)))

    def restore(self, stage: str, trainer: Trainer) -> bool:
        if stage not in self._stages():
            return False
        try:
            tensors, notes = unpack(self._read(stage))
        except SafetensorError as error:
            raise KGError(
                f"The checkpoint {stage}.safetensors in {self.folder} is damaged. Delete it to train that stage again."
            ) from error
        trainer.model.load_state_dict(_below("last", tensors))
        if trainer.judged is not trainer.model:
            trainer.judged.load_state_dict(_below("averaged", tensors))
        for name, optimizer in trainer.optimizers.items():
            states = {index: _below(f"{name}/{index}", tensors) for index in range(len(trainer.parameters))}
            stepped = {index: state for index, state in states.items() if state}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": stepped})
        trainer.best, trainer.record = _below("best", tensors), Record(**notes)
        return True

    def copy_to(self, other: "Checkpoints") -> None:
        for stage in self._stages():
            other._write(stage, self._read(stage))

    def _stages(self) -> list[str]:
        return [path.stem for path in self.folder.glob("*.safetensors")] if self.folder else list(self._held)

    def _read(self, stage: str) -> bytes:
        return (self.folder / f"{stage}.safetensors").read_bytes() if self.folder else self._held[stage]

    def _write(self, stage: str, content: bytes) -> None:
        if self.folder is None:
            self._held[stage] = content
            return
        with atomic_write(self.folder / f"{stage}.safetensors") as scratch:
            self.folder.mkdir(exist_ok=True)
            scratch.write_bytes(content)
