"""Trains in forked processes, each of which is killed at another moment.

A moment is a change to the run's folder, a tensor going to a file that is half written, or a step of training.
"""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
from planted import family

import kgtoolkit as kg
from kgtoolkit.training import tensor_files
from kgtoolkit.training.loop import Trainer

CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "shutil.rmtree"}


class Watch:
    """Counts the moments of a training in `folder`, and ends the process at the `fatal` one."""

    folder, fatal, moments = None, None, ()

    def reach(self, moment):
        if self.folder:
            if len(self.moments) == self.fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            self.moments.append(moment)

    def hear(self, name, arguments):
        changes = name in CHANGES or (name == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if changes and str(arguments[0]).startswith(str(self.folder)):
            self.reach("change")

    def in_file(self):
        for partial in self.folder.rglob("*.safetensors.*.partial") if self.folder else ():
            self.reach(partial.name.split(".")[1])

    def train(self, folder, fatal, old, options):
        if old:
            shutil.copytree(old, folder)
        self.folder, self.fatal, self.moments = folder, fatal, []
        kg.train(family(6), out=folder, overwrite=bool(old), **options)
        self.folder = None


def preceded(first, function):
    return lambda *arguments: (first(), function(*arguments))[1]


def kill(watch, root, kills, options, old=None):
    """`kills` says how often to kill at each kind of moment."""
    watch.train(root / "unbroken", None, old, options)
    moments, rng = np.array(watch.moments), np.random.default_rng(0)
    for kind, count in kills.items():
        for fatal in rng.permutation(np.flatnonzero(moments == kind))[:count]:
            if (child := os.fork()) == 0:
                try:
                    watch.train(root / f"{kind}-{fatal:04}", fatal, old, options)
                finally:
                    os._exit(1)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


if __name__ == "__main__":
    watch = Watch()
    sys.addaudithook(watch.hear)
    tensor_files._bytes_of = preceded(watch.in_file, tensor_files._bytes_of)
    Trainer.step = preceded(lambda: watch.reach("step"), Trainer.step)
    for name, plan in json.loads(sys.argv[2]).items():
        kill(watch, Path(sys.argv[1]) / name, **plan)
