"""Two gloo processes on loopback, started by torchrun."""

import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import kgtoolkit as kg

MEMBER = Path(__file__).with_name("team_member.py")


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    paths = os.pathsep.join([str(MEMBER.parents[1]), os.environ.get("PYTHONPATH", "")])
    environment = os.environ | {"PYTHONPATH": paths, "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1]}
    command = [sys.executable, *launcher, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def alone():
    return runpy.run_path(str(MEMBER))["steps"]()


@pytest.fixture(scope="module")
def folder(tmp_path_factory, alone):
    """After `alone`, which compiles the kernels once."""
    torchrun(MEMBER, folder := tmp_path_factory.mktemp("team"))
    return folder


@pytest.mark.parametrize("rank", [0, 1])
def test_gradients_loss_and_ranks_are_those_of_one_process_with_the_joined_batch(folder, alone, rank):
    torch.testing.assert_close(load_file(folder / f"steps{rank}.safetensors"), alone, rtol=1e-3, atol=1e-4)


def test_one_run_folder_is_written_with_the_weights_that_both_hold(folder):
    run = kg.load_run(folder / "run")
    assert len(run.history) == 45 and run.evaluate(side="tail")["mrr"] > 0.5  # chance is 0.03
    for rank in 0, 1:
        torch.testing.assert_close(
            load_file(folder / f"weights{rank}.safetensors"), run.model.state_dict(), rtol=0, atol=0
        )


def test_every_process_gets_a_refusal(folder):
    first, second = (json.loads((folder / f"refusals{rank}.json").read_text()) for rank in (0, 1))
    assert first == second
    assert "already holds a run" in first[0] and "without torchrun" in first[1] and "batch_size" in first[2]


def test_the_refusal_of_one_process_stops_both_before_anything_is_written(folder):
    assert "0.0 GB is free" in json.loads((folder / "refusals0.json").read_text())[3]
    assert not (folder / "refused").exists()


def test_the_command_prints_one_result(folder, tmp_path):
    done = torchrun("-m", "kgtoolkit", "evaluate", folder / "run", "--json")
    assert json.loads(done.stdout) == pytest.approx(kg.load_run(folder / "run").evaluate())
