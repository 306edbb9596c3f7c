"""A folder of runs that are found by what they are, so that no experiment trains the same one twice."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from threading import Event, Thread
from time import monotonic, process_time
from typing import Any

import filelock
import msgspec

from kgtoolkit.api.run import Run, open_run
from kgtoolkit.api.training import train
from kgtoolkit.errors import KGError
from kgtoolkit.evaluation import Metrics
from kgtoolkit.files import atomic_write
from kgtoolkit.graph import Dataset
from kgtoolkit.models import model_type
from kgtoolkit.runs import RunFolder
from kgtoolkit.training.deadline import parse_duration

_SECONDS_BETWEEN_NOTES = 5


class Identity(msgspec.Struct, frozen=True):
    """All that decides the result of a training."""

    fingerprint: str
    model: str
    settings: dict[str, Any]
    seed: int
    time_limit: float | None

    @classmethod
    def of(
        cls, data: Dataset, model: str, settings: dict[str, Any], seed: int, time_limit: str | float | None
    ) -> "Identity":
        """With the defaults filled in."""
        kind = model_type(model)
        limit = kind.default_time_limit if time_limit is None else time_limit
        resolved = kind.settings_type.parse(settings, data.without_test().graph).to_dict()
        return cls(data.fingerprint, model.lower(), resolved, seed, None if limit is None else parse_duration(limit))


class Entry(msgspec.Struct):
    """Kept beside each run. The seconds add up over all the attempts that it took."""

    identity: Identity
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    finished: bool = False
    figures: dict[str, Metrics] = {}


class StoredRun:
    def __init__(self, store: Path, identity: Identity, data: Dataset, device: str = "cpu") -> None:
        digest = sha256(msgspec.json.encode(identity, order="sorted")).hexdigest()[:12]
        earlier = (path for path in sorted(store.glob(f"{identity.model}-*.json")) if _describes(path, identity))
        self._notes = next(earlier, store / f"{identity.model}-{digest}.json")
        self.folder, self.data, self.entry = RunFolder(self._notes.with_suffix("")), data, Entry(identity)
        self.device = device

    def finish(self) -> Run:
        """Trains what is left to train. Waits, if another process is doing so."""
        identity = self.entry.identity
        with filelock.FileLock(self._notes.with_suffix(".lock")):
            if self.folder.holds_run and _describes(self._notes, identity):
                self.entry = msgspec.json.decode(self._notes.read_bytes(), type=Entry)
            if not self.entry.finished:
                return self._train(identity)
        run = open_run(self.folder)
        if Identity.of(run.data, **run.manifest, time_limit=identity.time_limit) != identity:
            raise KGError(f"The run in {self.folder.path} has been changed. Move it away to train it afresh.")
        return run

    def evaluate(self, run: Run, **protocol: Any) -> Metrics:
        key = " ".join(f"{name}={value}" for name, value in protocol.items())
        if key not in self.entry.figures:
            self.entry.figures[key] = run.evaluate(**protocol)
            self._write()
        return self.entry.figures[key]

    def _train(self, identity: Identity) -> Run:
        left = identity.time_limit and round(max(identity.time_limit - self.entry.seconds, 1), 3)
        options: dict[str, Any] = {"seed": identity.seed, "time_limit": left, **identity.settings}
        with self._timed():
            run = train(self.data, identity.model, out=self.folder.path, resume=True, device=self.device, **options)
            if run.outcome.record.stop == "interrupted":
                raise KeyboardInterrupt
            self.entry.finished = True
        return run

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Notes the time spent every few seconds, so that it counts even if the process is killed."""
        entry, done = self.entry, Event()
        started, cpu_started = monotonic() - entry.seconds, process_time() - entry.cpu_seconds

        def note() -> None:
            entry.seconds, entry.cpu_seconds = monotonic() - started, process_time() - cpu_started
            self._write()

        def keep_noting() -> None:
            while not done.wait(_SECONDS_BETWEEN_NOTES):
                note()

        note()
        (noting := Thread(target=keep_noting, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            noting.join()
            note()

    def _write(self) -> None:
        with atomic_write(self._notes) as scratch:
            scratch.write_bytes(msgspec.json.format(msgspec.json.encode(self.entry)))


def _describes(notes: Path, identity: Identity) -> bool:
    """The settings are read as a saved run's are, so a run still counts after a release has added one."""
    try:
        stored = msgspec.json.decode(notes.read_bytes(), type=Entry).identity
        settings = model_type(stored.model).settings_type.from_saved(stored.settings).to_dict()
        return msgspec.structs.replace(stored, settings=settings) == identity
    except (OSError, msgspec.MsgspecError, KGError):
        return False


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KGError(f"Cannot make the folder {path}: {error.strerror}.") from None
    return path
