"""Times every library call and command, with its peak memory, on generated graphs. Linux only.

python benchmarks/commands.py small usual tenfold

Each input's rows go to benchmarks/results/speed-INPUT.json. The library's calls share a warm process, whose peak memory
is reset before each. A command starts a process of its own, and so includes the cold start.
"""

import json
import logging
import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from time import perf_counter

import click
import torch
from generated import planted_graph, planted_splits
from measuring import RESULTS, hardware, in_fresh_process, write_result

import kgtoolkit as kg

INPUTS = {
    "small": {"entities": 1_000, "triples": 5_000},
    "usual": {"entities": 10_000, "triples": 50_000},
    "tenfold": {"entities": 100_000, "triples": 500_000},
    "relations": {"entities": 10_000, "triples": 50_000, "relations": 5_000},
    "hub": {"entities": 1_000_000, "triples": 2_000_000, "hub_edges": 1_000_000},
}
QUERIES = 200
TRAININGS = {"paths": {}, "hogrn": {"epochs": 1}, "mines": {"epochs": 1, "hops": 2}}
STUDY = (
    'data = "splits"\nmodel = "distmult"\nseeds = [0, 1]\nsample = 200\nsettings = { epochs = 1, valid_triples = 200 }'
)


def write_inputs(graph):
    facts = planted_graph(**graph)
    splits = planted_splits(facts, min(len(facts) // 50, 2_000))
    Path("splits").mkdir()
    for split, rows in splits.items():
        kg.write_table(rows, f"splits/{split}.tsv")
    kg.write_table(facts, "edges.tsv")
    kg.write_table(splits["test"][:QUERIES], "triples.tsv")
    kg.write_table(splits["test"][:QUERIES].assign(tail="?"), "queries.tsv")
    Path("study.toml").write_text(STUDY)
    return splits["test"].iloc[0].tolist()


def jobs(triple, limit):
    """Each as (what, library call, command). A call on a run includes opening it and binding it to its graph."""
    yield "load", lambda: kg.load("edges.tsv"), None
    yield "inspect", lambda: kg.inspect("edges.tsv"), "inspect edges.tsv"
    yield "split", lambda: kg.split("edges.tsv", "parts"), "split edges.tsv --out parts-2"
    for model, settings in TRAININGS.items():
        sets = "".join(f" --set {key}={value}" for key, value in settings.items())
        yield (
            f"train {model}" + ", one epoch" * bool(settings),
            lambda model=model, given=settings: kg.train("splits", model, out=model, time_limit=limit, **given),
            f"train splits --model {model} --out {model}-2 --time-limit {limit}{sets}",
        )

    def on(model, name, arguments, *values, **options):
        what = f"{name}, {model}"
        return what, lambda: getattr(kg.load_run(model), name)(*values, **options), f"{name} {model} {arguments}"

    for model in ("paths", "hogrn"):
        yield on(model, "evaluate", f"--sample {QUERIES}", sample=QUERIES)
        yield on(model, "predict", "--queries queries.tsv", queries="queries.tsv")
    for model in TRAININGS:
        yield on(model, "score", "triples.tsv", "triples.tsv")
        yield on(model, "explain", " ".join(triple), *triple)
    yield on("paths", "discover", "")
    yield on("paths", "rules", "")
    yield on("paths", "calibrate", "")
    yield (
        "export",
        lambda: kg.write_table(kg.load_run("hogrn").vectors(), "v.parquet"),
        "export hogrn --output v.parquet",
    )
    yield "compare", lambda: kg.compare("paths", "hogrn", sample=QUERIES), f"compare paths hogrn --sample {QUERIES}"
    yield "report, paths", lambda: kg.report("paths"), "report paths"
    yield "study, two one-epoch runs", lambda: kg.study("study.toml", "study"), "study study.toml --out study-2"
    yield (
        "tune, two one-epoch trials",
        lambda: kg.tune("splits", "distmult", out="tuned", trials=2, epochs=1, valid_triples=QUERIES),
        f"tune splits --model distmult --out tuned-2 --trials 2 --set epochs=1 --set valid_triples={QUERIES}",
    )


def peak_mb(status):
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024


def time_call(call, trains):
    Path("/proc/self/clear_refs").write_text("5")
    started = perf_counter()
    result = call()
    cost = {"seconds": round(perf_counter() - started, 2), "peak_mb": peak_mb(Path("/proc/self/status").read_text())}
    if trains and result.outcome.record.stop == "time limit":
        cost["cut_short"] = True
    return cost


def time_command(command):
    # A child's own rusage would start from the peak of this process.
    report = "import atexit; atexit.register(lambda: open('status', 'w').write(open('/proc/self/status').read()))"
    started = perf_counter()
    program = [sys.executable, "-c", f"{report}; from kgtoolkit.__main__ import run; run()"]
    subprocess.run([*program, *command.split()], check=True, capture_output=True)
    return {"seconds": round(perf_counter() - started, 2), "peak_mb": peak_mb(Path("status").read_text())}


def timings(graph, commands, limit, skip, again):
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for what, call, command in jobs(in_fresh_process(write_inputs, graph), limit):
            if not what.startswith(skip) and what.startswith(again or ""):
                yield {
                    "what": what,
                    "library": time_call(call, what.startswith("train")),
                    "command": commands and command and time_command(command),
                }


def measure(name, commands, limit, skip, again):
    logging.getLogger("kgtoolkit").setLevel(logging.WARNING)
    for model in TRAININGS:  # loads the libraries and the kernels
        kg.train(planted_graph(100, 300), model, epochs=1)
    rows = []
    for row in timings(INPUTS[name], commands, limit, skip, again):
        rows.append(row)
        print(name, row, flush=True)
    return {"input": INPUTS[name], "threads": torch.get_num_threads(), "time_limit": limit, "rows": rows}


@click.command()
@click.argument("names", nargs=-1, required=True, type=click.Choice(list(INPUTS)))
@click.option("--commands/--no-commands", default=True, help="Whether to time the commands too.")
@click.option("--time-limit", default="10m", show_default=True, help="For each training.")
@click.option("--skip", multiple=True, metavar="ROW", help="Leave out the rows that start so.")
@click.option("--again", multiple=True, metavar="ROW", help="Time only the rows that start so, and keep the others.")
def main(names, commands, time_limit, skip, again):
    for name in names:
        options = [word for word in sys.argv[1:] if word not in names]
        described = {"command": " ".join(["python benchmarks/commands.py", name, *options]), "hardware": hardware()}
        result = described | in_fresh_process(measure, name, commands, time_limit, skip, again)
        if again:
            earlier, new = json.loads((RESULTS / f"speed-{name}.json").read_text()), result["rows"]
            result = earlier | {"rows": list({row["what"]: row for row in earlier["rows"] + new}.values())}
        write_result(f"speed-{name}", result)


if __name__ == "__main__":
    main()
