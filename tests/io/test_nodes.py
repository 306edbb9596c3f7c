import pandas as pd
import pytest

from kgtoolkit import KGError
from kgtoolkit.io import load, read_names, read_nodes

EDGES = [("1", "treats", "2"), ("3", "treats", "2"), ("4", "treats", "2")]


@pytest.mark.parametrize(
    "text",
    [
        "id,name,type\n007,Bond J,Spy\n",
        "Staff;;\nKind;ID;Name\nSpy;007;Bond J\nSpy;007;Bond J\n",
        "007\tBond J\tSpy\n",
        "personId:ID(Person),name:string,age:int,:LABEL\n007,Bond J,40,Spy\n",
        "~id,~label,name:String\n007,Spy,Bond J\n",
        "node_index,node_id,node_type,node_name\n007,x,Spy,Bond J\n",
        ",code,name,label\n0,007,Bond J,Spy\n",
    ],
)
def test_node_tables(write, text):
    assert read_nodes(write(text)).to_dict("records") == [{"id": "007", "name": "Bond J", "type": "Spy"}]


@pytest.mark.parametrize(
    "text, message",
    [
        ("id,name\n1,A\n1,B\n", "line 3 .* repeats an id"),
        ("id,name\n,A\n", "line 2 .* no id"),
        ("a\nb\n", "needs an id"),
    ],
)
def test_bad_node_tables(write, text, message):
    with pytest.raises(KGError, match=message):
        read_nodes(write(text))


def test_names_work_in_queries_and_a_shared_one_asks_which(notices):
    nodes = pd.DataFrame({"id": [1, 2, 3], "name": ["Iron", "Anaemia", "Iron"], "type": ["Drug", "Disease", "Food"]})
    entities = load(load(EDGES), nodes=nodes).graph.entities
    assert "1 of 4 entities, such as '4', are not in the node table" in notices.text
    assert entities.id("Anaemia") == entities.id("2")
    with pytest.raises(KGError, match=r"'1' \(Drug\), '3' \(Food\)"):
        entities.id("Iron")
    with pytest.raises(KGError, match="Did you mean 'Anaemia'"):
        entities.id("anemia")


def test_a_node_table_must_match_by_id_or_by_name():
    nodes = pd.DataFrame({"id": ["x"], "name": ["1"], "type": ["Drug"]})
    assert load(EDGES, nodes=nodes).graph.entities.of_types(["Drug"]).tolist() == [0]
    with pytest.raises(KGError, match="No id in"):
        load(EDGES, nodes=nodes.assign(name="y"))


@pytest.mark.parametrize(
    "name, text",
    [
        ("names.txt", "\ufeffLima, Peru\r\n\r\n 007 \r\n"),
        ("names.csv", 'name\n"Lima, Peru"\n007\n'),
        ("names.tsv", "type\tid\nCity\tLima, Peru\nSpy\t007\n"),
        ("names.json", '["Lima, Peru", "007"]'),
    ],
)
def test_lists_of_names(write, name, text):
    assert read_names(write(text, name)) == read_names(["Lima, Peru", "007"]) == ["Lima, Peru", "007"]
