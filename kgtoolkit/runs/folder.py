"""Reading and writing a run folder. docs/training.md describes its files."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock
import pandas as pd

from kgtoolkit import __version__
from kgtoolkit.errors import KGError
from kgtoolkit.files import PARTIAL_SUFFIX, atomic_write, writing
from kgtoolkit.graph import Dataset
from kgtoolkit.interrupts import uninterrupted
from kgtoolkit.runs.outcome import Outcome
from kgtoolkit.runs.replacement import DRAFT, Replacement
from kgtoolkit.runs.stored_data import read_data, write_data
from kgtoolkit.training.checkpoints import DAMAGE, Checkpoints
from kgtoolkit.training.loop import Record, Weights
from kgtoolkit.training.tensor_files import StoredTensors, write_tensors

FORMAT_VERSION = 1

_MANIFEST, _WEIGHTS, _HISTORY, _LOCK = "run.json", "weights.safetensors", "history.csv", ".lock"
_DATA, _CHECKPOINTS, _UNFINISHED = "data", "checkpoints", ".unfinished"


def history_frame(record: Record) -> pd.DataFrame:
    return pd.DataFrame(record.history or {column: [] for column in ("epoch", "seconds", "loss", "valid_mrr")})


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self.checkpoints = Checkpoints(self.path.resolve() / _CHECKPOINTS)
        self._replacement, self._written_in = Replacement(self.path), self.path

    @property
    def holds_run(self) -> bool:
        return self._replacement.current(_MANIFEST).is_file()

    def holds(self, manifest: dict[str, Any], data: Dataset) -> bool:
        """Whether the run and checkpoints here have this model, these settings, this seed and this data."""
        if not self.holds_run or self._replacement.current(_CHECKPOINTS).parent != self.path:
            return False
        with self.reading():
            stored = dict(json.loads(self._manifest_text()))
            stored["settings"] = manifest["settings"] | stored["settings"]  # the run may be older than some settings
            return stored.items() >= manifest.items() and stored["data"]["fingerprint"] == data.fingerprint

    def check_free(self, overwrite: bool) -> None:
        """Only a run is ever replaced, and only when asked. What a killed start left behind counts as nothing."""
        if self.path.exists() and not self.path.is_dir():
            raise KGError(f"{self.path} is a file. A run needs a folder.")
        if self.holds_run:
            if not overwrite:
                raise KGError(
                    f"{self.path} already holds a run. Choose another folder, or use --resume or --overwrite."
                )
        elif not (self.path / _UNFINISHED).exists() and {entry.name for entry in self.path.glob("*")} - {_LOCK, DRAFT}:
            raise KGError(f"{self.path} is not empty, and holds no run. Choose a new or empty folder.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other processes from writing here. The lock goes with its process, however that ends."""
        lock = filelock.FileLock(self.path / _LOCK, timeout=0)
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise KGError(f"{self.path} is in use by another process.") from None
        try:
            self._tidy()
            yield
        finally:
            shutil.rmtree(self._replacement.draft, ignore_errors=True)
            self._write_in(self.path)
            lock.release()

    def _tidy(self) -> None:
        """Sees to what a killed process left."""
        with writing(self.path):
            self._replacement.settle()
            for pattern in (f".{_MANIFEST}", f".{_WEIGHTS}", f".{_HISTORY}", f"{_CHECKPOINTS}/"):
                for partial in self.path.glob(f"{pattern}.*{PARTIAL_SUFFIX}"):
                    partial.unlink()

    def _write_in(self, folder: Path) -> None:
        self._written_in, self.checkpoints.folder = folder, folder.resolve() / _CHECKPOINTS

    def begin(self, manifest: dict[str, Any], data: Dataset) -> None:
        """Starts a new run beside any that is here. It takes that one's place with the first `write_model`."""
        with writing(self.path):
            (self._replacement.draft / _CHECKPOINTS).mkdir(parents=True)
        self._write_in(self._replacement.draft)
        write_data(data, self._written_in / _DATA)
        self.write_manifest(manifest, data)

    def create(self, manifest: dict[str, Any], data: Dataset, weights: Weights, outcome: Outcome) -> None:
        """Replaces any run here."""
        self.begin(manifest, data)
        self.write_model(weights, outcome)

    def clear(self) -> None:
        """Removes the run's own files, and marks the folder as free for another."""
        with writing(self.path):
            (self.path / _UNFINISHED).touch()
            for name in (_MANIFEST, _WEIGHTS, _HISTORY):
                (self.path / name).unlink(missing_ok=True)
        for name in (_DATA, _CHECKPOINTS):
            shutil.rmtree(self.path / name, ignore_errors=True)

    def write_manifest(self, manifest: dict[str, Any], data: Dataset) -> None:
        packages = {"kgtoolkit": __version__} | {
            name: metadata.version(name) for name in ("torch", "dgl", "numba", "numpy")
        }
        described = {"name": data.name, "fingerprint": data.fingerprint, "self_split": data.self_split}
        whole = {"format_version": FORMAT_VERSION, **manifest, "data": described, "packages": packages}
        with atomic_write(self._written_in / _MANIFEST) as scratch:
            scratch.write_text(json.dumps(whole, indent=2) + "\n", encoding="utf-8")

    def write_model(self, weights: Weights, outcome: Outcome) -> None:
        write_tensors(self._written_in / _WEIGHTS, weights, outcome.to_dict())
        self.write_history(outcome.record)
        if self._written_in != self.path:
            with uninterrupted(), writing(self.path):
                self._replacement.accept()
                self._write_in(self.path)
                (self.path / _UNFINISHED).unlink(missing_ok=True)

    def write_history(self, record: Record) -> None:
        with atomic_write(self._written_in / _HISTORY) as scratch:
            history_frame(record).to_csv(scratch, index=False)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turns whatever a damaged file causes into one message."""
        try:
            yield
        except KGError:
            raise
        except DAMAGE as error:
            cause = str(error).strip().partition("\n")[0]
            raise KGError(f"The run in {self.path} is damaged ({type(error).__name__}: {cause}).") from error

    def read(self) -> tuple[dict[str, Any], Dataset, Weights, Outcome]:
        if not self.holds_run:
            reason = f"it has no {_MANIFEST}" if self.path.exists() else "there is no such folder"
            raise KGError(f"{self.path} is not a run: {reason}.")
        text = self._manifest_text()
        try:
            return self._read(json.loads(text))
        finally:
            if self._manifest_text() != text:  # readers take no lock, so they may have met parts of two runs
                raise KGError(f"The run in {self.path} was replaced while it was being read. Try again.")

    def _manifest_text(self) -> bytes:
        return self._replacement.current(_MANIFEST).read_bytes()

    def _read(self, manifest: dict[str, Any]) -> tuple[dict[str, Any], Dataset, Weights, Outcome]:
        if manifest["format_version"] > FORMAT_VERSION:
            raise KGError(
                f"The run in {self.path} has format version {manifest['format_version']}, and this release reads"
                f" up to {FORMAT_VERSION}. Upgrade kgtoolkit."
            )
        data = read_data(self._replacement.current(_DATA), manifest["data"]["name"], manifest["data"]["self_split"])
        if data.fingerprint != manifest["data"]["fingerprint"]:
            raise ValueError("its data does not match the fingerprint")
        stored = StoredTensors(self._replacement.current(_WEIGHTS))
        return manifest, data, dict(stored), Outcome.from_dict(stored.notes)
