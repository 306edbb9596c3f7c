import os
import subprocess
import sys
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from kgtoolkit import KGError
from kgtoolkit.io import inspect, load, split


def saved(folder, name):
    return set(pd.read_csv(folder / f"{name}.tsv", sep="\t", dtype=str).itertuples(index=False, name=None))


def entities(facts):
    return {name for head, _, tail in facts for name in (head, tail)}


def names(facts):
    return entities(facts) | {relation for _, relation, _ in facts}


def test_splits_partition_the_graph_and_train_has_every_name(network, tmp_path):
    split(network, tmp_path, seed=3)
    train, valid, test = (saved(tmp_path, name) for name in ("train", "valid", "test"))
    assert sorted([*train, *valid, *test]) == list(network.itertuples(index=False, name=None))
    assert len(valid) == len(test) == round(len(network) / 10)
    assert names(valid | test) <= names(train)
    assert load(tmp_path).fingerprint == load(network, seed=3).fingerprint
    assert not load(tmp_path).self_split


def test_only_the_facts_and_the_seed_decide(network):
    shuffled = pd.concat([network, network[:9]]).sample(frac=1, random_state=1)
    assert load(shuffled).fingerprint == load(network).fingerprint != load(network, seed=1).fingerprint


def test_files_are_identical_whatever_the_hash_seed(network, tmp_path):
    network.to_csv(tmp_path / "edges.csv")
    code = "import sys, kgtoolkit.io as io; io.split('edges.csv', sys.argv[1], inductive=True)"
    code += "; assert 'torch' not in sys.modules"
    contents = []
    for seed in "12":
        subprocess.run(
            [sys.executable, "-c", code, seed], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}, check=True
        )
        contents.append([path.read_bytes() for path in sorted((tmp_path / seed).rglob("*.tsv"))])
    assert contents[0] == contents[1] and len(contents[0]) == 6


@pytest.mark.parametrize("seed", range(8))
def test_the_hold_out_is_the_largest_possible(tmp_path, seed):
    rng = np.random.default_rng(seed)
    facts = {(f"e{head}", f"r{relation}", f"e{tail}") for head, relation, tail in rng.integers([9, 3, 9], size=(11, 3))}
    fewest = next(size for size in range(12) if any(names(kept) == names(facts) for kept in combinations(facts, size)))
    split(sorted(facts), tmp_path, valid=0.45, test=0.5, columns="1,2,3")
    assert len(saved(tmp_path, "train")) == fewest


def test_200_edges_over_205_nodes(write):
    chains = [f"n{node},n{node + 1}" for node in range(204) if node % 41 != 40]
    data = load(write("\n".join(chains)))
    assert (len(data.train), len(data.valid), len(data.test)) == (160, 20, 20)
    assert data.graph.num_entities == 205 and data.graph.degrees.all()


def test_disconnected_pairs_give_the_reason(write, notices, tmp_path):
    path = write("\n".join(f"a{pair},likes,b{pair}" for pair in range(23)))
    split(path, tmp_path / "out")
    assert "No fact can be held out" in notices.text
    for data in (load(path), load(tmp_path / "out")):
        assert (len(data.train), len(data.valid), len(data.test)) == (23, 0, 0)


def test_a_large_thin_graph_still_keeps_every_entity(tmp_path):
    data = split([(f"n{node}", "r", f"n{node + 1}") for node in range(8000)], tmp_path, valid=0.3, test=0.3)
    assert data.graph.degrees.all() and len(data.test) > 1500


def test_only_chosen_relations_are_held_out(network, tmp_path):
    split(network, tmp_path, relation=["r1", "r2"], valid=0, test=0.2)
    assert {relation for _, relation, _ in saved(tmp_path, "test")} == {"r1", "r2"}
    assert len(saved(tmp_path, "test")) == round(0.2 * network["relation"].isin(["r1", "r2"]).sum())
    with pytest.raises(KGError, match="Did you mean 'r1'"):
        load(network, relation="R1")
    with pytest.raises(KGError, match="split already"):
        load(tmp_path, relation="r1")


def test_inductive_graphs_share_relations_and_no_entity(network, tmp_path, notices):
    nodes = pd.DataFrame({"id": [f"e{number}" for number in range(300)], "type": "Thing"})
    split(network, tmp_path, inductive=True, nodes=nodes)
    first, second = (
        [saved(folder, name) for name in ("train", "valid", "test")] for folder in (tmp_path, tmp_path / "inference")
    )
    training, inference = set().union(*first), set().union(*second)
    assert entities(training).isdisjoint(entities(inference))
    assert names(inference) == names(second[0]) and all(second)
    assert training | inference <= set(network.itertuples(index=False, name=None))
    assert len(inference) / len(training | inference) == pytest.approx(0.25, abs=0.03)
    assert f"Left out {len(network) - len(training | inference):,} of" in notices.text
    assert set(load(tmp_path).inference.graph.entities.types) == {"Thing"}


def test_a_star_has_no_inductive_split(tmp_path):
    with pytest.raises(KGError, match="cannot be cut"):
        split([("hub", "r", f"leaf{number}") for number in range(9)], tmp_path / "out", inductive=True)
    assert not (tmp_path / "out").exists()


def test_thinning_leaves_the_held_out_facts_and_every_name(network, tmp_path, notices):
    full = split(network, tmp_path / "full")
    for name, options in {"degree": {"degree": 3}, "keep": {"keep": 0.5}, "least": {"keep": 0.01}}.items():
        split(tmp_path / "full", tmp_path / name, **options)
        assert saved(tmp_path / name, "test") == saved(tmp_path / "full", "test")
        assert names(saved(tmp_path / name, "train")) == names(saved(tmp_path / "full", "train"))
    assert inspect(tmp_path / "degree").out_degree["mean"] == pytest.approx(3, abs=0.01)
    assert len(saved(tmp_path / "keep", "train")) == round(len(full.train) / 2)
    assert notices.text.count("cannot be thinned that far") == 1


@pytest.mark.parametrize(
    "options", [{"test": 10}, {"valid": -0.1}, {"keep": 0}, {"keep": 1, "degree": 2}, {"seed": -1}]
)
def test_bad_settings_write_nothing(network, tmp_path, options):
    with pytest.raises(KGError):
        split(network, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_folder_in_use_is_left_alone(network, write):
    mine = write("mine", "out/train.tsv")
    for out in (mine.parent, mine):
        with pytest.raises(KGError, match="not an empty folder"):
            split(network, out)
    assert mine.read_text() == "mine"
