import datetime
import gzip
import io

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pyoxigraph
import pytest

from kgtoolkit import KGError
from kgtoolkit.io import limits, load, read_triples


def rows(source, **options):
    return read_triples(source, **options).to_numpy().tolist()


@pytest.mark.parametrize(
    "name, save",
    [
        ("edges.xlsx", lambda frame, path: frame.to_excel(path, startrow=2, startcol=1)),
        ("edges.parquet", lambda frame, path: frame.astype("category").set_index("head").to_parquet(path)),
        ("edges.jsonl.gz", lambda frame, path: frame.to_json(path, orient="records", lines=True)),
        ("edges.json", lambda frame, path: frame.to_json(path, orient="records", indent=2)),
        ("edges.json", lambda frame, path: frame.to_json(path, orient="values")),
        ("edges.json", lambda frame, path: frame.to_json(path, orient="table")),
        ("edges.json", lambda frame, path: frame.to_json(path)),
    ],
)
def test_tables_as_pandas_saves_them(tmp_path, frame, facts, name, save):
    save(frame, tmp_path / name)
    assert rows(tmp_path / name) == facts


def test_format_overrides_the_ending(write, frame, facts):
    path = write(frame.to_parquet(), "export.bin")
    assert rows(path, format="parquet") == facts
    with pytest.raises(KGError, match="--input-format"):
        rows(path)
    with pytest.raises(KGError, match="Did you mean 'parquet'"):
        rows(path, format="parket")


def test_workbook_cells_as_shown_from_the_sheet_with_triples(tmp_path, notices):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Edges")
    for row in (["from", "type", "to"], [7, "r", "007"], [2.5, "r", datetime.date(2020, 1, 2)]):
        sheet.append(row)
    sheet["XFD1000000"].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "book.xlsx")
    assert rows(tmp_path / "book.xlsx") == [["7", "r", "007"], ["2.5", "r", "2020-01-02"]]
    assert "sheet 'Edges'; not read: sheet 'Sheet'" in notices.text


def test_json_numbers_stay_as_typed_and_errors_have_lines(write):
    first = '{"start": {"id": 1e5}, "type": "r", "end": {"id": 3.0}, "seen": [{"by": "me"}]}\n\n'
    assert rows(write(first, "a.jsonl")) == [["1e5", "r", "3.0"]]
    for second in ('{"start": {"id": 1}, "type": "r", "end": null}', '{"start": '):
        with pytest.raises(KGError, match="line 3"):
            rows(write(first + second, "a.jsonl"))


TURTLE = """prefix : <http://example.org/v1.2/>
:a.b :knows :S%C3%A3o , _:friend ; :age 3 ; <http://www.w3.org/2000/01/rdf-schema#label> "Abe"@en , "Abé"@fr .
_:friend :knows :a.b .
"""


@pytest.mark.parametrize("ending", ["ttl", "nt", "nq", "trig", "n3", "rdf", "jsonld"])
def test_rdf_keeps_iris_whole_and_counts_literals(write, notices, ending):
    statements = pyoxigraph.parse(TURTLE, pyoxigraph.RdfFormat.TURTLE)
    content = pyoxigraph.serialize(statements, format=pyoxigraph.RdfFormat.from_extension(ending))
    path = write(TURTLE if ending == "ttl" else content, f"graph.{ending}")
    abe, knows, sao = (f"http://example.org/v1.2/{name}" for name in ("a.b", "knows", "S%C3%A3o"))
    assert sorted(rows(path)) == [["_:friend", knows, abe], [abe, knows, "_:friend"], [abe, knows, sao]]
    assert "3 literal statements left out" in notices.text
    entities = load(path).graph.entities
    assert entities.names[entities.id("Abe")] == abe


def test_anonymous_nodes_get_the_same_names_every_time(write):
    path = write("<a> <r> [ <r> <b> ], [ <r> <c> ] .", "graph.ttl")
    assert rows(path) == rows(path)
    assert load(path).graph.num_entities == 5


def test_graphml_with_parallel_edges_and_node_names(tmp_path):
    graph = nx.MultiDiGraph()
    graph.add_node("a", name="Ana", type="Person")
    graph.add_edges_from([("a", "b", {"label": "knows"}), ("a", "b", {"label": "likes"})])
    nx.write_graphml(graph, tmp_path / "graph.graphml")
    for source in (graph, tmp_path / "graph.graphml"):
        assert rows(source) == [["a", "knows", "b"], ["a", "likes", "b"]]
        assert load(source).graph.entities.to_frame().to_numpy().tolist() == [["a", "Ana", "Person"], ["b", "", ""]]


def test_graphml_edge_ids_are_not_relations(tmp_path):
    nx.write_graphml(nx.MultiGraph([("a", "b", "e0", {}), ("b", "c", "e1", {})]), tmp_path / "graph.graphml")
    assert sorted(rows(tmp_path / "graph.graphml")) == [
        [head, "related_to", tail] for head, tail in ("ab", "ba", "bc", "cb")
    ]


def test_objects_in_memory(frame, facts):
    data = load(frame)
    assert data.self_split and load(data) is data
    for source in (facts, np.array(facts), frame.to_dict("records"), data.whole, data.whole.to_networkx()):
        assert load(source).fingerprint == data.fingerprint
    assert rows(pd.DataFrame({"src": [7], "dst": [2**60]})) == [["7", "related_to", str(2**60)]]
    with pytest.raises(KGError, match=r"row 2 .* lacks"):
        load(frame.assign(tail=["x", None, "y", "y", "y", "y"]))
    with pytest.raises(KGError, match="column names look like a fact"):
        load(pd.DataFrame(facts[1:], columns=facts[0]))
    with pytest.raises(KGError, match="give a path"):
        load(3)


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "json", "ttl", "rdf", "graphml", "zip"])
@pytest.mark.parametrize("content", ["", "PK<not what {the ending says"])
def test_a_damaged_file_gets_a_message(write, ending, content):
    with pytest.raises(KGError, match="Cannot read"):
        load(write(content, f"graph.{ending}"))


@pytest.mark.parametrize("ending, root", [("rdf", "rdf:RDF"), ("graphml", "graphml")])
def test_xml_entities_neither_explode_nor_read_files(write, ending, root):
    nested = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    outside = f'<!ENTITY e10 SYSTEM "{write("private", "other.txt").as_uri()}">'
    for entities in ('<!ENTITY e0 "long">' + nested, outside):
        with pytest.raises(KGError) as error:
            load(write(f'<!DOCTYPE x [{entities}]><{root} xmlns:rdf="urn:x">&e10;</{root}>', f"graph.{ending}"))
        assert "private" not in str(error.value)


def test_limits(write, monkeypatch):
    monkeypatch.setattr(limits, "BYTES_AT_ANY_EXPANSION", 2**20)
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "far apart"
    book.save(workbook := io.BytesIO())
    repeated = pd.DataFrame({"head": ["a" * 5000] * 5000, "relation": "r", "tail": "b"})
    for name, content in {
        "packed.csv.gz": gzip.compress(b"a,r,b\n" * 2**19),
        "long.csv": "a,r," + "b" * (limits.NAME_CHARACTERS + 1),
        "wide.csv": "a," * (limits.COLUMNS + 1),
        "far.xlsx": workbook.getvalue(),
        "repeated.parquet": repeated.to_parquet(),
        "deep.json": "[" * 100_000,
    }.items():
        with pytest.raises(KGError, match=r"over the limit|recursion"):
            load(write(content, name))
