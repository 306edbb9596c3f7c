"""Full disks, damaged files, failed replacements and rival processes."""

import errno
import itertools
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
from planted import family

import kgtoolkit as kg
from kgtoolkit.runs import RunFolder
from kgtoolkit.runs import folder as folder_module
from kgtoolkit.training.loop import Trainer

DATA, OPTIONS = family(6), {"model": "complex", "dim": 4, "epochs": 2}
FILES = [
    "run.json",
    "weights.safetensors",
    "data/splits.safetensors",
    "data/entities.parquet",
    "data/relations.parquet",
]
CHECKPOINT = "checkpoints/model.safetensors"


@pytest.fixture(scope="module")
def unbroken():
    return kg.train(DATA, **OPTIONS)


@pytest.fixture
def folder(unbroken, tmp_path):
    unbroken.save(tmp_path / "run")
    return tmp_path / "run"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def assert_same(run, other):
    torch.testing.assert_close(run.model.state_dict(), other.model.state_dict(), rtol=0, atol=0)


@contextmanager
def disk_full_after(changes):
    """Files and folders can be made, flushed and renamed that many times."""
    counter = itertools.count()

    def refusing(function):
        def change(*arguments):
            if next(counter) >= changes:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return function(*arguments)

        return change

    with pytest.MonkeyPatch.context() as patched:
        for name in ("fsync", "mkdir", "rename"):
            patched.setattr(os, name, refusing(getattr(os, name)))
        yield


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_disk_that_fills_at_any_write_gets_a_message_and_loses_nothing(unbroken, tmp_path, overwrite):
    old = kg.train(family(5), **OPTIONS, seed=1)
    for changes in itertools.count():
        out = tmp_path / str(changes)
        if overwrite:
            old.save(out)
        try:
            with disk_full_after(changes):
                kg.train(DATA, out=out, overwrite=overwrite, **OPTIONS)
            break
        except kg.KGError as error:
            assert str(error).startswith(f"Cannot write {out}") and "No space left" in str(error)
        assert not list(out.rglob("*.partial"))
        if overwrite and (left := kg.load_run(out)).seed == old.seed:
            assert_same(left, old)
        else:
            assert_same(kg.train(DATA, out=out, resume=True, **OPTIONS), unbroken)
    assert changes > 20


@pytest.mark.parametrize("most_bytes", [100, 5_000, 12_000])
def test_a_write_that_the_system_cuts_short_leaves_the_old_files(folder, tmp_path, most_bytes, capsys):
    resource = pytest.importorskip("resource")
    (table := tmp_path / "answers.csv").write_text("kept")
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, limits[1]))
    try:
        with pytest.raises(kg.KGError, match=r"Cannot write .*too large"):
            kg.train(DATA, out=folder, overwrite=True, **OPTIONS | {"dim": 64})
        with pytest.raises(kg.KGError, match=r"Cannot write .*too large"):
            kg.write_table(pd.DataFrame({"score": range(5000)}), table)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before and not list(tmp_path.rglob("*.partial"))


def test_an_overwrite_that_is_refused_fails_or_is_stopped_leaves_the_old_run(folder, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    before = contents(folder)
    for change, message in (({"dim": 0}, "dim cannot be"), ({"lr": 1e30, "batch_size": 4}, "NaN or infinite")):
        with pytest.raises(kg.KGError, match=message):
            kg.train(DATA, out=folder, overwrite=True, **OPTIONS | change)
        assert contents(folder) == before
    monkeypatch.setattr(Trainer, "step", interrupted)
    assert not kg.train(DATA, out=folder, overwrite=True, **OPTIONS).outcome.record.has_model
    assert contents(folder) == before


@pytest.mark.parametrize("name", FILES)
def test_a_missing_or_truncated_file_gets_a_message_and_nothing_is_changed(folder, name):
    whole = (folder / name).read_bytes()
    for kept in (None, 0, len(whole) // 2, len(whole) - 2):
        (folder / name).unlink() if kept is None else (folder / name).write_bytes(whole[:kept])
        before = contents(folder)
        with pytest.raises(kg.KGError, match=r"is damaged|has no run\.json"):
            kg.load_run(folder)
        with pytest.raises(kg.KGError, match=r"is damaged|holds no run"):
            kg.train(DATA, out=folder, resume=True)
        assert contents(folder) == before


@pytest.mark.parametrize("name", [*FILES[1:], CHECKPOINT])
def test_a_flipped_bit_is_noticed_or_harmless(folder, unbroken, name):
    whole, rng, noticed = contents(folder), np.random.default_rng(0), 0
    for position in np.linspace(0, len(whole[folder / name]) - 1, 25, dtype=int):
        flipped = bytearray(whole[folder / name])
        flipped[position] ^= 1 << int(rng.integers(8))
        (folder / name).write_bytes(flipped)
        try:
            run = kg.train(DATA, out=folder, resume=True) if name == CHECKPOINT else kg.load_run(folder)
        except kg.KGError as error:
            assert "is damaged" in str(error)
            noticed += 1
        else:
            assert_same(run, unbroken)
            assert run.outcome == unbroken.outcome and run.data.fingerprint == DATA.fingerprint
    assert noticed >= (23 if name.endswith("safetensors") else 3)


def test_answers_need_no_history_or_checkpoint_and_training_makes_them_again(folder, unbroken):
    (folder / "history.csv").unlink()
    (folder / CHECKPOINT).write_bytes(b"")
    assert kg.load_run(folder).history.equals(unbroken.history)
    with pytest.raises(kg.KGError, match="Delete it to train that stage again"):
        kg.train(DATA, out=folder, resume=True)
    shutil.rmtree(folder / "checkpoints")
    assert_same(kg.train(DATA, out=folder, resume=True), unbroken)
    assert len(pd.read_csv(folder / "history.csv")) == 2


def test_a_run_of_a_newer_format_is_not_resumed(folder):
    (folder / "run.json").write_text('{"format_version": 2}')
    before = contents(folder)
    with pytest.raises(kg.KGError, match="Upgrade"):
        kg.train(DATA, out=folder, resume=True)
    assert contents(folder) == before


def test_a_folder_that_another_process_holds_is_refused_until_that_is_killed(folder, unbroken):
    hold = "import filelock, sys; lock = filelock.FileLock(sys.argv[1]); lock.acquire(); print(flush=True); input()"
    before, pipes = contents(folder), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", hold, folder / ".lock"], **pipes) as rival:
        rival.stdout.readline()
        for options in ({}, {"resume": True}, {"overwrite": True}):
            with pytest.raises(kg.KGError, match="in use by another process"):
                kg.train(DATA, out=folder, **OPTIONS | options)
        with pytest.raises(kg.KGError, match="in use by another process"):
            unbroken.save(folder, overwrite=True)
        assert_same(kg.load_run(folder), unbroken)
        assert contents(folder) == before
        rival.kill()
    assert len(kg.train(DATA, out=folder, resume=True, epochs=3).history) == 3


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_training_does_not_disturb_the_first(folder, tmp_path, unbroken, monkeypatch, overwrite):
    out, step = folder if overwrite else tmp_path / "new", Trainer.step

    def step_with_rival(*arguments):
        with pytest.raises(kg.KGError, match="in use by another process"):
            kg.train(DATA, out=out, overwrite=True, seed=1, **OPTIONS)
        return step(*arguments)

    monkeypatch.setattr(Trainer, "step", step_with_rival)
    kg.train(DATA, out=out, overwrite=overwrite, **OPTIONS)
    assert_same(kg.load_run(out), unbroken)


def test_a_reader_never_mixes_two_runs(folder, monkeypatch):
    other, read_data = kg.train(DATA, **OPTIONS, seed=1), folder_module.read_data

    def replaced_meanwhile(*arguments):
        other.save(folder, overwrite=True)
        return read_data(*arguments)

    monkeypatch.setattr(folder_module, "read_data", replaced_meanwhile)
    with pytest.raises(kg.KGError, match="replaced while it was being read"):
        RunFolder(folder).read()
