"""Searching a model's settings on validation."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Any

import pandas as pd

from kgtoolkit import io
from kgtoolkit.api import arguments
from kgtoolkit.api.devices import device_for
from kgtoolkit.api.run import Run, load_run
from kgtoolkit.api.training import train
from kgtoolkit.errors import KGError
from kgtoolkit.evaluation import Metrics
from kgtoolkit.files import atomic_write
from kgtoolkit.graph import Dataset
from kgtoolkit.models import model_type
from kgtoolkit.notices import notify
from kgtoolkit.runs import RunFolder
from kgtoolkit.training.deadline import Deadline, parse_duration

_STATE, _TABLE, _WORK = "search.json", "trials.csv", ".trials"
_LEAST_SECONDS = 1


@dataclass(frozen=True)
class Tuning:
    """`run` is that of the `best` row of `trials`, and `settings` are the values that were found for it."""

    run: Run
    best: int
    settings: dict[str, Any]
    trials: pd.DataFrame


def tune(
    data: Any,
    model: str,
    *,
    out: str | Path,
    trials: int = 20,
    time_limit: str | float | None = None,
    trial_time_limit: str | float | None = None,
    search: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    loading: dict[str, Any] | None = None,
    **fixed: Any,
) -> Tuning:
    """Trains until there are `trials` trials, the first with the defaults. Other keywords are fixed settings.

    `out` becomes the run with the best validation MRR, and also holds trials.csv. The same call goes on where it
    stopped. `search` replaces the default space, as in `{"lr": (0.001, 0.1), "dim": [64, 128]}`.
    """
    from kgtoolkit.api import search_space

    kind, folder, deadline = model_type(model), RunFolder(out), Deadline.after(time_limit)
    device_for(model.lower(), device)  # or else every trial would fail alike
    trials, seed = arguments.count("trials", trials), arguments.count("seed", seed, 0)
    each = kind.default_time_limit if trial_time_limit is None else trial_time_limit
    seconds = None if each is None else parse_duration(each)
    dataset = io.load(data, seed=seed, **loading or {})
    if not len(dataset.valid):
        raise KGError("Tuning needs validation facts, and this data has none.")
    start = kind.settings_type.parse(fixed, dataset.without_test().graph)
    space = search_space.given_space(start, fixed, search) if search else search_space.default_space(start, fixed)
    plan = {"data": dataset.fingerprint, "model": model.lower(), "seed": seed, "trial time limit": seconds}
    plan |= start.to_dict() | {"search": repr(dict(sorted(space.items())))}
    if not (folder.path / _STATE).is_file():
        if folder.holds_run:
            raise KGError(f"{folder.path} holds a run that no search made. Choose another folder.")
        folder.check_free(overwrite=False)
    # The lock is on the trials, since saving the best run takes that of the folder.
    with RunFolder(folder.path / _WORK).locked():
        rows = _earlier_trials(folder, plan)
        try:
            while len(rows) < trials and (not rows or deadline.left > _LEAST_SECONDS):
                if (values := search_space.propose(start, space, rows, seed)) is None:
                    notify("There are no more settings to try.")
                    break
                notify(f"Trial {len(rows) + 1} of {trials}: {', '.join(f'{k}={v}' for k, v in values.items())}.")
                left = None if time_limit is None else round(max(deadline.left, _LEAST_SECONDS), 3)
                options = {
                    "seed": seed,
                    "device": device,
                    "time_limit": min(filter(None, (seconds, left)), default=None),
                }
                work = folder.path / _WORK / str(len(rows) + 1)
                run, row = _trial(dataset, model, work, options | fixed | values)
                if run and all(row["mrr"] > (earlier["mrr"] or 0) for earlier in rows):
                    run.save(folder.path, overwrite=True)
                rows.append({"trial": len(rows) + 1, **values, **row})
                _record(folder, plan, rows)
                shutil.rmtree(work, ignore_errors=True)
        except KeyboardInterrupt:
            notify("Interrupted. The same command goes on from here.")
            raise
    if not folder.holds_run:
        raise KGError(f"Every trial failed. {rows[0]['stopped']}")
    best = max(rows, key=lambda row: row["mrr"] or 0)
    return Tuning(load_run(folder.path), best["trial"], {key: best[key] for key in space}, pd.DataFrame(rows))


def _trial(data: Dataset, model: str, work: Path, options: dict[str, Any]) -> tuple[Run | None, dict[str, Any]]:
    """Judged by the figure that training reports. For `paths` and `auto`, which may be fitted on validation facts,
    it comes from rankers that had not seen the facts that they rank. Evaluating the finished run would flatter them.
    """
    started = monotonic()

    def row(figures: Metrics, stopped: str | None) -> dict[str, Any]:
        shown = {key: figures.get(key) for key in ("mrr", "hits@10", "protocol")}
        return shown | {"seconds": round(monotonic() - started, 1), "stopped": stopped}

    try:
        run = train(data, model, out=work, resume=True, **options)
    except KGError as error:
        notify(f"This trial failed, and the search goes on. {error}")
        return None, row({}, str(error))
    if run.outcome.record.stop == "interrupted":
        raise KeyboardInterrupt
    if not run.validation:
        raise KGError("Tuning needs validation facts that are not also training facts.")
    return run, row(run.validation, run.outcome.record.stop)


def _earlier_trials(folder: RunFolder, plan: dict[str, Any]) -> list[dict[str, Any]]:
    if not (folder.path / _STATE).is_file():
        folder.clear()
        _record(folder, plan, [])
    with folder.reading():
        state = json.loads((folder.path / _STATE).read_bytes())
        if changed := [key for key, value in plan.items() if state["plan"].get(key, value) != value]:
            raise KGError(f"The search in {folder.path} differs in {', '.join(changed[:5])}. Choose another folder.")
        return state["trials"]


def _record(folder: RunFolder, plan: dict[str, Any], rows: list[dict[str, Any]]) -> None:
    with atomic_write(folder.path / _STATE) as scratch:
        scratch.write_text(json.dumps({"plan": plan, "trials": rows}, indent=1) + "\n", encoding="utf-8")
    if rows:
        io.write_table(pd.DataFrame(rows), folder.path / _TABLE)
