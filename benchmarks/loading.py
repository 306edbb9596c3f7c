"""Times loading and splitting generated graphs, each in a fresh process. Writes results/speed-loading.json.

Seconds leave out starting Python and importing the package; memory is the peak of the whole process.
"""

import logging
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from measuring import hardware, in_fresh_process, write_result

from kgtoolkit import io

MILLION = 1_000_000


def generate(path: Path, triples: int) -> None:
    """Ten facts an entity and 200 relations, with a few hubs."""
    rng = np.random.default_rng(0)
    entities = pd.array([f"entity_{number}" for number in range(triples // 10)], "string")
    relations = pd.array([f"relation_{number}" for number in range(200)], "string")
    head, tail = (len(entities) * rng.random((2, triples)) ** [[1], [3]]).astype(int)
    relation = rng.integers(len(relations), size=triples)
    io.write_table(
        pd.DataFrame({"head": entities[head], "relation": relations[relation], "tail": entities[tail]}), path
    )


def timed(function: Callable[..., Any], *arguments: Any) -> dict[str, float]:
    logging.getLogger("kgtoolkit").setLevel(logging.WARNING)
    start = time.perf_counter()
    function(*arguments)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return {"seconds": round(seconds, 2), "peak_mb": round(peak)}


def main() -> None:
    rows = []
    with TemporaryDirectory() as scratch:
        cases = [
            ("Load and split 1M triples, TSV", "small.tsv", MILLION, io.load, ()),
            ("Load and split 1M triples, Parquet", "small.parquet", MILLION, io.load, ()),
            ("Inspect 1M triples, TSV", "small.tsv", MILLION, io.inspect, ()),
            ("Split 10M triples, TSV, into a folder", "large.tsv", 10 * MILLION, io.split, (Path(scratch, "splits"),)),
        ]
        for what, name, triples, function, arguments in cases:
            if not (path := Path(scratch, name)).exists():
                in_fresh_process(generate, path, triples)
            rows.append({"what": what, **in_fresh_process(timed, function, path, *arguments)})
            print(rows[-1], flush=True)
    write_result("speed-loading", {"command": "python benchmarks/loading.py", "hardware": hardware(), "rows": rows})


if __name__ == "__main__":
    main()
