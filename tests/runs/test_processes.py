"""What must be the same from one process to the next."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kgtoolkit.models import MODELS

SCRIPT = Path(__file__).with_name("weight_digests.py")


@pytest.fixture(scope="module")
def reports():
    def report(hash_seed):
        paths = os.pathsep.join([str(SCRIPT.parents[1]), os.environ.get("PYTHONPATH", "")])
        threading = {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
        environment = os.environ | threading | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": paths}
        done = subprocess.run([sys.executable, SCRIPT], env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return report("1"), report("2")


def test_the_same_seed_and_thread_count_give_the_same_weights(reports):
    first, second = (report["digests"] for report in reports)
    assert first.keys() >= {f"{name} on 2" for name, kind in MODELS.items() if kind.__module__.startswith("kgtoolkit")}
    assert first == second


def test_a_second_process_compiles_nothing(reports):
    assert reports[1]["compiled"] == []
