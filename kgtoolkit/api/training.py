"""From data to a run."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

import torch

from kgtoolkit import io, team
from kgtoolkit.api import arguments
from kgtoolkit.api.devices import device_for
from kgtoolkit.api.run import Run, load_run, new_model, open_run
from kgtoolkit.api.saving import Saving, figure, lock_if_occupied, lock_new
from kgtoolkit.errors import KGError
from kgtoolkit.evaluation.calibration import calibrate
from kgtoolkit.graph import Dataset
from kgtoolkit.interrupts import sigterm_as_ctrl_c
from kgtoolkit.models import DEFAULT_MODEL, Model, Settings, model_type
from kgtoolkit.notices import notify
from kgtoolkit.recipes import recipe
from kgtoolkit.runs import Outcome, RunFolder
from kgtoolkit.training import memory, warm_start
from kgtoolkit.training.checkpoints import Checkpoints
from kgtoolkit.training.deadline import Deadline, clock_text
from kgtoolkit.training.fitting import fit
from kgtoolkit.training.job import Job
from kgtoolkit.training.loop import Record

_MAY_CHANGE_ON_RESUME = {"epochs", "patience"}
_SECONDS_TO_CALIBRATE = 12


@team.assembled()
@sigterm_as_ctrl_c()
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
    With `overwrite`, the run in `out` stays until the new one has a model. Ctrl-C or SIGTERM ends the training, and the
    best model so far is returned. Under torchrun, the processes share the work.
    """
    folder = None if out is None else RunFolder(out)
    if resume and (folder is None or overwrite):
        raise KGError("To resume, name the run's folder as out, and do not overwrite it.")
    with ExitStack() as held:
        # A folder without a run is locked only later, so that a refusal leaves nothing behind.
        occupied = folder is not None and team.by_leader(lambda: lock_if_occupied(folder, held, resume or overwrite))
        with team.in_agreement():
            earlier = open_run(folder) if folder and occupied and resume else None
            origin = start_from if start_from is None or isinstance(start_from, Run) else load_run(start_from)
            name, given, seed = _choices(model, settings, seed, earlier or origin)
            kind, device = model_type(name), device_for(name, device)
            if team.size() > 1 and not kind.uses_torch_alone:
                raise KGError(f"A {name} model trains in one process, on all its threads. Start it without torchrun.")
            deadline = Deadline.after(kind.default_time_limit if time_limit is None else time_limit)
            dataset = io.load(data, seed=seed, **loading or {})
            if dataset.inference and not kind.handles_new_entities:
                notify(f"A {name} model cannot answer about the new entities of this data's inference graph.")
            if (base := earlier or origin) and (dataset.self_split or not earlier):
                dataset = warm_start.without_leaks(dataset, base.data)
            graph = dataset.without_test().graph
            parsed = kind.settings_type.parse(given, graph)
            needed = memory.checked_estimate(kind, parsed, graph, device)
            run = Run(name, _seeded_model(name, dataset, parsed, seed), parsed, seed, dataset)
            _take_over(run, earlier, origin)
        saving = Saving(folder, earlier.outcome.record if earlier else None, replaces=occupied and not resume)
        del earlier, origin, base, graph  # they may be large
        run.model.to(device)
        if folder and not occupied:
            team.by_leader(lambda: lock_new(folder, held))
        team.by_leader(lambda: saving.begin(run))
        notify(f"Training {name} on {len(dataset.train):,} facts{_resources(needed, device)}.")
        return _fit(run, deadline, saving)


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


def _choices(
    model: str | None, given: dict[str, Any], seed: int | None, base: Run | None
) -> tuple[str, dict[str, Any], int]:
    name = (model or (base.model_name if base else DEFAULT_MODEL)).lower()
    kind = model_type(name)
    if base and name != base.model_name:
        raise KGError(f"The earlier run is a {base.model_name} model, not {name}.")
    seed = (base.seed if base else 0) if seed is None else arguments.count("seed", seed, 0)
    given = (base.settings.to_dict() if base else {}) | given
    kind.settings_type.parse(given)  # so that a mistake shows before the data is read
    return name, given, seed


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


def _take_over(run: Run, earlier: Run | None, origin: Run | None) -> None:
    """From the run that is resumed, and from the one that is started from."""
    if earlier:
        _check_same(run, earlier)
        if not earlier.outcome.record.has_model:  # it holds its starting weights, which may have been inherited
            run.model.load_state_dict(earlier.model.state_dict())
    if origin:
        graph, old_graph = (each.data.without_test().graph for each in (run, origin))
        warm_start.inherit(run.model, run.settings, graph, origin.model, old_graph)


def _fit(run: Run, deadline: Deadline, saving: Saving) -> Run:
    started, data, folder, resumed = monotonic(), run.data.without_test(), saving.folder, saving.saved
    if folder and (resumed or team.leads()):  # or else the other members would read those of a run being replaced
        run.checkpoints = folder.checkpoints
    fitting_deadline = deadline.earlier(min(_SECONDS_TO_CALIBRATE, deadline.left / 8))
    try:
        record = fit(run.model, run.settings, Job(data, run.seed, fitting_deadline, run.checkpoints, saving.publish))
    except KGError as error:
        saving.give_up(error)
        raise
    if folder and resumed and record.stop in ("interrupted", "time limit") and figure(record) < figure(resumed):
        notify(f"Stopped ({record.stop}) with nothing better than the saved model, which is kept.")
        kept_run = open_run(folder)
        kept_run.outcome = replace(kept_run.outcome, record=replace(kept_run.outcome.record, stop=record.stop))
        return kept_run
    record = _finish(run, record, deadline, saving)
    kept = record.summary or (f"Kept epoch {record.best_epoch} of {len(record.history)}." if record.best_epoch else "")
    if folder and saving.replaces and not record.has_model:
        run.checkpoints, kept = Checkpoints(), f"There is no new model, so the earlier run in {folder.path} is kept."
    elif folder:
        run.checkpoints = folder.checkpoints
    notify(f"Stopped after {clock_text(monotonic() - started)}: {record.stop}. {kept}")
    return run


def _finish(run: Run, record: Record, deadline: Deadline, saving: Saving) -> Record:
    """Saves the model, calibrates it and saves it again."""
    run.outcome, data = Outcome(record), run.data.without_test()

    def calibrated() -> Outcome:
        saving.write(run.model.state_dict(), run.outcome)
        outcome = Outcome(record, calibrate(run.model.bind(data.graph), data.valid, run.seed, deadline.left))
        saving.write(run.model.state_dict(), outcome)
        return outcome

    if record.stop != "interrupted":
        with suppress(KeyboardInterrupt):
            run.outcome = team.by_leader(calibrated)
            return record
    # Members of a team are interrupted at different moments, so none waits for another from here on.
    run.outcome = Outcome(replace(record, stop="interrupted"))
    saving.write(run.model.state_dict(), run.outcome)
    return run.outcome.record
