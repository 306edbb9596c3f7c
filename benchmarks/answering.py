"""Times training and answering on one recipe, through the library and through the command.

python benchmarks/answering.py paths-nell23k
"""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import click
import numpy as np
import torch
from measuring import hardware, write_result

import kgtoolkit as kg


def seconds(work):
    started = perf_counter()
    work()
    return perf_counter() - started


def command(*arguments):
    return seconds(
        lambda: subprocess.run([sys.executable, "-m", "kgtoolkit", *arguments], check=True, capture_output=True)
    )


def timings(name, folder):
    yield "kgtoolkit --help", command("--help")
    yield "kgtoolkit demo", command("demo")
    yield f"kgtoolkit recipe {name}", command("recipe", name, "--out", folder)
    run = kg.load_run(folder)
    facts = run.data.graph.to_pandas(np.random.default_rng(0).permutation(run.data.test)).to_numpy().tolist()
    head, relation, _ = facts[0]
    yield "kgtoolkit predict, from a cold process", command("predict", folder, "--head", head, "--relation", relation)
    yield "run.predict, median of 300 queries", median(seconds(lambda f=f: run.predict(*f[:2])) for f in facts[:300])
    yield "run.explain, median of 20 triples", median(seconds(lambda f=f: run.explain(*f)) for f in facts[:20])
    yield f"run.score, {len(facts):,} triples", seconds(lambda: run.score(facts))
    yield f"run.evaluate, {2 * len(facts):,} queries", seconds(run.evaluate)
    yield "run.discover, top 100 of the whole graph", seconds(lambda: print(run.discover()["status"].value_counts()))


@click.command()
@click.argument("name")
def main(name):
    logging.getLogger("kgtoolkit").setLevel(logging.WARNING)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for what, taken in timings(name, str(Path(scratch) / "run")):
            rows.append({"what": what, "seconds": round(taken, 4)})
            print(f"{what:50}{taken:9.3f} s", flush=True)
    described = {
        "command": f"python benchmarks/answering.py {name}",
        "hardware": hardware(),
        "threads": torch.get_num_threads(),
    }
    write_result("speed-answering", described | {"rows": rows})


if __name__ == "__main__":
    main()
