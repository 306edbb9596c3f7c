"""Real processes, ended by real signals."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner
from planted import family

import kgtoolkit as kg
from kgtoolkit.api import training
from kgtoolkit.cli import main
from kgtoolkit.training.loop import Trainer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks and sends signals")

SCRIPT = Path(__file__).with_name("killed_trainings.py")
OPTIONS = {
    "hogrn": {"model": "hogrn", "dim": 8, "reasoning_dim": 8, "epochs": 3, "least_steps": 2},
    "mines": {"model": "mines", "hops": 1, "epochs": 2},
    "overwrite": {"model": "complex", "dim": 4, "epochs": 1, "seed": 1},
}
KILLS = {"change": 4, "model": 2, "weights": 2, "step": 2}  # `model` is the checkpoint
RUN_FILES = {"run.json", "weights.safetensors", "history.csv", "data", "checkpoints"}


def same(one, other):
    first, second = one.model.state_dict(), other.model.state_dict()
    return one.manifest == other.manifest and all(torch.equal(first[name], second[name]) for name in first)


def is_tidy(folder):
    return {entry.name for entry in folder.iterdir()} - {".lock"} == RUN_FILES and not list(folder.rglob("*.partial"))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("killed").resolve()
    kg.train(family(5), "complex", out=root / "old", dim=4, epochs=1)
    plans = {name: {"options": options, "kills": KILLS} for name, options in OPTIONS.items()}
    plans["overwrite"] |= {"old": str(root / "old"), "kills": {"change": 1000}}
    paths = os.pathsep.join([str(SCRIPT.parents[1]), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": paths, "NUMBA_THREADING_LAYER": "workqueue"}  # OpenMP's cannot fork
    command = [sys.executable, SCRIPT, root, json.dumps(plans)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return root


@pytest.mark.parametrize("name", ["hogrn", "mines"])
def test_a_killed_run_opens_and_resumes_to_the_weights_of_an_unbroken_one(root, name):
    unbroken, killed = kg.load_run(root / name / "unbroken"), sorted((root / name).glob("*-*"))
    assert {folder.name.partition("-")[0] for folder in killed} == set(KILLS)
    for folder in killed:
        kind = folder.name.partition("-")[0]
        assert kind in ("change", "step") or list(folder.rglob(f".{kind}.safetensors.*.partial"))
        try:
            kg.load_run(folder)
        except kg.KGError as error:  # only if the kill came before the run was first written
            assert "is not a run" in str(error) and not any((folder / name).exists() for name in RUN_FILES)
        kg.train(family(6), out=folder, resume=True, **OPTIONS[name])
        resumed = kg.load_run(folder)
        assert same(resumed, unbroken) and resumed.history["loss"].equals(unbroken.history["loss"]), folder.name
        assert is_tidy(folder)


def test_a_kill_at_any_change_of_an_overwrite_leaves_one_whole_run_or_the_other(root):
    runs = [kg.load_run(root / "old"), kg.load_run(root / "overwrite" / "unbroken")]
    longer = [kg.train(run.data, "complex", dim=4, seed=run.seed, epochs=2) for run in runs]
    found = []
    for folder in sorted((root / "overwrite").glob("change-*")):
        run = kg.load_run(folder)
        found.append(run.seed)
        assert same(run, runs[run.seed]) and run.data.fingerprint == runs[run.seed].data.fingerprint
        assert same(kg.train(run.data, out=folder, resume=True, epochs=2), longer[run.seed]), folder.name
        assert is_tidy(folder)
    assert found == sorted(found) and found.count(0) > 10 and found.count(1) > 10


def test_a_warm_start_killed_before_its_first_checkpoint_resumes_from_the_inherited_weights(
    root, tmp_path, monkeypatch
):
    unbroken = kg.train(family(6), start_from=root / "old")
    with monkeypatch.context() as patched, pytest.raises(SystemExit):
        patched.setattr(training, "fit", lambda *_: sys.exit())
        kg.train(family(6), start_from=root / "old", out=tmp_path)
    assert same(kg.train(family(6), out=tmp_path, resume=True), unbroken)


def terminate_before(monkeypatch, owner, name, when=lambda *_: True):
    function = getattr(owner, name)

    def terminated(*arguments):
        if when(*arguments):
            assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
            signal.raise_signal(signal.SIGTERM)
        return function(*arguments)

    monkeypatch.setattr(owner, name, terminated)


def test_sigterm_ends_the_command_as_ctrl_c_does_even_when_it_comes_twice(tmp_path, monkeypatch):
    terminate_before(monkeypatch, Trainer, "step", lambda trainer, *_: len(trainer.record.history) == 2)
    terminate_before(monkeypatch, training, "_finish")
    command = ["train", "demo", "--model", "complex", "--set", "dim=4", "--out", str(tmp_path), "--json"]
    result = CliRunner().invoke(main, command)
    assert (result.exit_code, json.loads(result.stdout)["stopped"]) == (130, "interrupted")
    assert len(kg.load_run(tmp_path).history) == 2
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_signal_during_calibration_keeps_the_model(monkeypatch):
    terminate_before(monkeypatch, training, "calibrate")
    run = kg.train(family(6), **OPTIONS["overwrite"])
    assert run.outcome.record.stop == "interrupted" and len(run.predict("child0-0", "father")) == 10


def test_a_signal_waits_while_one_run_replaces_another(root, tmp_path, monkeypatch):
    folder = shutil.copytree(root / "old", tmp_path / "run")
    terminate_before(monkeypatch, Path, "rename", lambda path, _: path.name == "data")
    run = kg.train(family(6), out=folder, overwrite=True, **OPTIONS["overwrite"])
    assert run.outcome.record.stop == "interrupted" and same(run, kg.load_run(folder)) and is_tidy(folder)


def test_a_programs_own_handler_and_other_threads_are_left_alone(monkeypatch):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(kg.train, family(6), **OPTIONS["overwrite"]).result().outcome.record.has_model
    terminate_before(monkeypatch, Trainer, "step")
    heard = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: heard.set())
    try:
        assert kg.train(family(6), **OPTIONS["overwrite"]).outcome.record.stop == "all epochs done"
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    assert heard.is_set()
