import json

from kgtoolkit.io import inspect, load, split


def test_figures_worked_out_by_hand(write, tmp_path):
    parents = [f"p{number},parent,c{number}" for number in range(5)]
    children = [f"c{number},child,p{number}" for number in range(4)]
    write("\n".join([*parents, *children, parents[0], "p0,knows,p0"]), "train.csv")
    write("p0,knows,p1\np1,parent,c1", "valid.csv")
    write("c4,child,p4\np0,knows,p1\np0,knows,p0\np0,knows,new", "test.csv")
    found = inspect(tmp_path).to_dict()
    assert json.loads(json.dumps(found)) == found
    assert [found[key] for key in ("triples", "entities", "relations", "duplicates", "self_loops")] == [13, 11, 3, 1, 1]
    assert found["splits"] == {"train": 10, "valid": 2, "test": 4}
    assert found["out_degree"] == {"mean": 1.3, "median": 1, "max": 4}
    assert found["per_relation"][0] == {"relation": "parent", "train": 5, "valid": 1, "test": 0}
    assert list(found["leaks"].values()) == [1, 1, 1, 1, 1, 0]
    assert [tuple(twin.values()) for twin in found["twins"]] == [
        ("child", "parent", "inverse", 1),
        ("parent", "child", "inverse", 1),
    ]
    assert "flatter" in found["advice"][-1]


def test_symmetric_and_duplicate_relations():
    pairs = [(f"a{number}", f"b{number}") for number in range(4)]
    facts = [(head, relation, tail) for head, tail in pairs for relation in ("wed", "met")]
    text = str(inspect(facts + [(tail, "wed", head) for head, tail in pairs]))
    assert "wed is symmetric (100% of its facts)" in text and "met duplicates wed" in text
    assert "wed duplicates met" not in text


def test_counts_of_one_table_and_of_an_inductive_folder(network, tmp_path):
    assert inspect(network).triples == inspect(load(network)).triples == len(network)
    split(network, tmp_path, inductive=True)
    found = inspect(tmp_path)
    assert found.triples == sum(len(path.read_text().splitlines()) - 1 for path in tmp_path.rglob("*.tsv"))
    assert found.inference.entities < found.entities and "unseen entities" in str(found)


def test_advice_follows_density(network):
    assert inspect(network).model == "paths"
    assert inspect([(f"e{head}", "r", f"e{tail}") for head in range(30) for tail in range(head)]).model == "complex"
