"""From data to a run."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

import torch

from kgtoolkit import io, team
from kgtoolkit.api import arguments
from kgtoolkit.api.devices import device_for
from kgtoolkit.api.run import Run, load_run, new_model, open_run
from kgtoolkit.errors import KGError
from kgtoolkit.evaluation.calibration import calibrate
from kgtoolkit.graph import Dataset
from kgtoolkit.models import DEFAULT_MODEL, Model, Settings, model_type
from kgtoolkit.notices import notify
from kgtoolkit.recipes import recipe
from kgtoolkit.runs import Outcome, RunFolder
from kgtoolkit.training import memory, warm_start
from kgtoolkit.training.deadline import Deadline, clock_text
from kgtoolkit.training.fitting import fit
from kgtoolkit.training.job import Job
from kgtoolkit.training.loop import Record, Weights

_MAY_CHANGE_ON_RESUME = {"epochs", "patience"}
_SECONDS_TO_CALIBRATE = 12


@team.assembled()
def train(
    data: Any,
    model: str | None = None,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    time_limit: str | float | None = None,
    resume: bool = False,
    overwrite: bool = False,
    start_from: str | Path | Run | None = None,
    device: str | torch.device = "cpu",
    loading: dict[str, Any] | None = None,
    **settings: Any,
) -> Run:
    """Trains `model` on `load(data, **loading)`. Other keywords are the model's settings.

    With `out`, the run is saved there as it goes, and `resume` goes on from its last whole epoch. `start_from` begins
    with an earlier run's weights. Either way the model, settings and seed default to that run's.
    Ctrl-C ends the training, and the best model so far is returned. Under torchrun, the processes share the work.
    """
    folder = None if out is None else RunFolder(out)
    if resume and (folder is None or overwrite):
        raise KGError("To resume, name the run's folder as out, and do not overwrite it.")
    earlier = open_run(folder) if resume and folder and folder.holds_run else None
    if folder and not earlier:
        team.by_leader(lambda: folder.check_free(overwrite))
    origin = start_from if start_from is None or isinstance(start_from, Run) else load_run(start_from)
    name, parsed, seed = _choices(model, settings, seed, earlier or origin)
    kind, device = model_type(name), device_for(name, device)
    if team.size() > 1 and not kind.uses_torch_alone:
        raise KGError(f"A {name} model trains in one process, on all its threads. Start it without torchrun.")
    deadline = Deadline.after(kind.default_time_limit if time_limit is None else time_limit)
    dataset = io.load(data, seed=seed, **loading or {})
    if dataset.inference and not kind.handles_new_entities:
        notify(f"A {name} model cannot answer about the new entities of this data's inference graph.")
    if (base := earlier or origin) and (dataset.self_split or not earlier):
        dataset = warm_start.without_leaks(dataset, base.data)
    needed = memory.checked_estimate(kind, parsed, dataset.without_test().graph, device)
    run = Run(name, _seeded_model(name, dataset, parsed, seed), parsed, seed, dataset)
    if earlier:
        _check_same(run, earlier)
    if origin:
        warm_start.inherit(
            run.model, parsed, dataset.without_test().graph, origin.model, origin.data.without_test().graph
        )
    run.model.to(device)
    with ExitStack() as held:
        if folder:
            run.checkpoints = folder.checkpoints
            team.by_leader(lambda: held.enter_context(folder.locked()))
            team.by_leader(lambda: _prepare(folder, run, earlier, overwrite))
        notify(f"Training {name} on {len(dataset.train):,} facts{_resources(needed, device)}.")
        return _fit(run, deadline, folder, earlier)


def run_recipe(name: str, **options: Any) -> Run:
    """Trains a recipe. Keywords are those of `train`, and override the recipe's."""
    chosen = recipe(name)
    defaults: dict[str, Any] = {"time_limit": chosen.time_limit, **chosen.settings}
    return train(chosen.data, chosen.model, **defaults | options)


def _resources(needed: float, device: torch.device) -> str:
    notable = {
        f", in about {memory.size_text(needed)}": needed > 2**29,
        f", on {device}": device.type != "cpu",
        f", with {team.size()} processes": team.size() > 1,
    }
    return "".join(text for text, holds in notable.items() if holds)


def _choices(model: str | None, given: dict[str, Any], seed: int | None, base: Run | None) -> tuple[str, Settings, int]:
    name = (model or (base.model_name if base else DEFAULT_MODEL)).lower()
    kind = model_type(name)
    if base and name != base.model_name:
        raise KGError(f"The earlier run is a {base.model_name} model, not {name}.")
    seed = (base.seed if base else 0) if seed is None else arguments.count("seed", seed, 0)
    return name, kind.settings_type.parse((base.settings.to_dict() if base else {}) | given), seed


def _seeded_model(name: str, data: Dataset, settings: Settings, seed: int) -> Model:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return new_model(name, data, settings)


def _check_same(run: Run, earlier: Run) -> None:
    now, before = ({"seed": each.seed} | each.settings.to_dict() for each in (run, earlier))
    changed = [
        f"{key} was {before[key]}, not {now[key]}"
        for key in now
        if now[key] != before[key] and key not in _MAY_CHANGE_ON_RESUME
    ]
    if changed:
        raise KGError(f"Cannot resume with other settings: {'; '.join(changed)}.")
    if run.data.fingerprint != earlier.data.fingerprint:
        raise KGError(
            "Cannot resume on other data. To go on after the graph has grown, use --start-from with a new folder."
        )
    run.data = earlier.data


def _prepare(folder: RunFolder, run: Run, earlier: Run | None, overwrite: bool) -> None:
    if earlier:
        folder.write_manifest(run.manifest, run.data)
    else:
        folder.check_free(overwrite)  # again, now that no other process can be writing
        folder.create(run.manifest, run.data, run.model.state_dict(), run.outcome)
    folder.remove_partial_files()


def _figure(record: Record) -> float:
    return record.validation["mrr"] if record.validation else record.best_epoch


def _fit(run: Run, deadline: Deadline, folder: RunFolder | None, earlier: Run | None) -> Run:
    started, data, folder = monotonic(), run.data.without_test(), folder if team.leads() else None
    saved = _figure(earlier.outcome.record) if earlier else -1.0

    def publish(weights: Weights, record: Record) -> None:
        nonlocal saved
        if folder and _figure(record) > saved:
            folder.write_model(weights, Outcome(record))
            saved = _figure(record)
        elif folder:
            folder.write_history(record)

    fitting_deadline = deadline.earlier(min(_SECONDS_TO_CALIBRATE, deadline.left / 8))
    try:
        record = fit(run.model, run.settings, Job(data, run.seed, fitting_deadline, run.checkpoints, publish))
    except KGError:
        if folder and saved < 0:  # nothing was learned, so the corrected command may use the same folder
            folder.clear()
        raise
    run.outcome = Outcome(record)
    if earlier and record.stop in ("interrupted", "time limit") and _figure(record) < _figure(earlier.outcome.record):
        notify(f"Stopped ({record.stop}) with nothing better than the saved model, which is kept.")
        earlier.outcome = replace(earlier.outcome, record=replace(earlier.outcome.record, stop=record.stop))
        return earlier
    if folder:
        folder.write_model(run.model.state_dict(), run.outcome)
    if record.stop != "interrupted":
        fitted = team.by_leader(lambda: calibrate(run.model.bind(data.graph), data.valid, run.seed, deadline.left))
        run.outcome = Outcome(record, fitted)
        if folder:
            folder.write_model(run.model.state_dict(), run.outcome)
    kept = record.summary or (f"Kept epoch {record.best_epoch} of {len(record.history)}." if record.best_epoch else "")
    notify(f"Stopped after {clock_text(monotonic() - started)}: {record.stop}. {kept}")
    return run
