"""How far a score falls without an explanation's top paths, against as many random facts nearby.

python benchmarks/faithfulness.py runs/paths-wd-singer runs/hogrn-distmult-wd-singer
"""

from pathlib import Path

import click
import numpy as np
from measuring import hardware, write_result

import kgtoolkit as kg
from kgtoolkit.graph.triples import as_stored
from kgtoolkit.sampling.paths import hop_distances

TOP_PATHS, DRAWS = 3, 3


def falls(scorer, triple, rng):
    """Nearby facts are those that could lie on a path of up to three steps: they touch an end or its neighbours."""
    graph, paths = scorer.graph, scorer.evidence(triple, TOP_PATHS)
    if not paths:
        return None
    facts = np.unique(as_stored(np.concatenate([path.steps for path in paths]), graph.num_relations), axis=0)
    near = np.minimum(hop_distances(graph, triple[0], 1), hop_distances(graph, triple[2], 1)) <= 1
    nearby = graph.triples[near[graph.triples[:, [0, 2]]].any(1)]
    at_ends = graph.triples[np.isin(graph.triples[:, [0, 2]], triple[[0, 2]]).any(1)]
    whole = float(scorer.score(triple[None])[0])

    def without_random(pool):
        drawn = (rng.permutation(pool)[: len(facts)] for _ in range(DRAWS))
        return np.mean([whole - scorer.score_without(triple, each) for each in drawn])

    return whole - scorer.score_without(triple, facts), without_random(nearby), without_random(at_ends)


@click.command()
@click.argument("folders", nargs=-1, required=True)
@click.option("--triples", default=100, show_default=True, help="Test facts to explain.")
def main(folders, triples):
    rows = []
    for folder in folders:
        run, rng = kg.load_run(folder), np.random.default_rng(0)
        scorer, data = run.binder.test_bed(None)
        missing = rng.permutation(data.test[~data.graph.answers.contains(data.test)])
        explained = filter(None, (falls(scorer, triple, rng) for triple in missing))
        measured = np.array([each for _, each in zip(range(triples), explained, strict=False)])
        means = dict(zip(("paths", "random_nearby", "random_at_ends"), measured.mean(0).round(3).tolist(), strict=True))
        rows.append({"run": Path(folder).name, "triples": len(measured), **means})
        print(rows[-1], flush=True)
    command = f"python benchmarks/faithfulness.py RUN... --triples {triples}"
    write_result("faithfulness", {"command": command, "seed": 0, "hardware": hardware(), "rows": rows})


if __name__ == "__main__":
    main()
