import pandas as pd
import pytest

from kgtoolkit import KGError
from kgtoolkit.graph import KnowledgeGraph
from kgtoolkit.io import load, read_triples


def rows(source, **options):
    return read_triples(source, **options).to_numpy().tolist()


@pytest.mark.parametrize(
    "header, row",
    [
        ("Subject,Predicate,Object", "a,r,b"),
        ("s,p,o", "a,r,b"),
        ("Tail Entity,Head Entity,Relation Type", "b,a,r"),
        (":START_ID(Person),since:int,type,:END_ID(Person),:TYPE", "a,1,x,b,r"),
        ("_start,_end,_type", "a,b,r"),
        ("~id,~from,~to,~label,weight:Double", "e1,a,b,r,0.5"),
        ("id,subject,object,relation,predicate", "e1,a,b,RO:1,r"),
        ("source,metaedge,target", "a,r,b"),
        ("Source,Target,Type,Label", "a,b,Directed,r"),
        ("source,from,relation,to", "wiki,a,r,b"),
        ("source,verb,target", "a,r,b"),
        ("subject,predicate,value", "a,r,b"),
        ("x_name,relation,y_name", "a,r,b"),
    ],
)
def test_usual_headers(write, header, row):
    assert rows(write(f"{header}\n{row}\n")) == [["a", "r", "b"]]


def test_primekg_keeps_namesakes_apart_and_names_them(write):
    text = (
        "relation,display_relation,x_index,x_id,x_type,x_name,x_source,y_index,y_id,y_type,y_name,y_source\n"
        "drug_protein,target,0,7,drug,Insulin,A,1,7,gene,Insulin,B\n"
        "indication,indication,0,7,drug,Insulin,A,2,9,disease,Diabetes,C\n"
    )
    nodes = load(write(text)).graph.entities.to_frame().to_numpy().tolist()
    assert nodes == [["0", "Insulin", "drug"], ["1", "Insulin", "gene"], ["2", "Diabetes", "disease"]]


def test_neo4j_id_spaces_do_not_collide(write):
    assert rows(write(":START_ID(Person),:END_ID(Film),:TYPE\n1,1,made\n")) == [["Person:1", "made", "Film:1"]]


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [("1,1,made\n2,3,made", "2,1,made", ["Person:2", "made", "Film:1"]), ("1,2,made", "1,1,made", ["1", "made", "1"])],
)
def test_neo4j_id_spaces_are_alike_in_every_split(write, tmp_path, train, test, expected):
    for split, text in ("train", train), ("test", test):
        write(f":START_ID(Person),:END_ID(Film),:TYPE\n{text}\n", f"splits/{split}.csv")
    data = load(tmp_path / "splits")
    assert data.graph.to_pandas(data.test).to_numpy().tolist() == [expected]


def test_an_export_of_nodes_and_edges_together(write, notices):
    assert rows(write("_id,name,_start,_end,_type\n1,Ana,,,\n2,Bo,,,\n,,1,2,KNOWS\n")) == [["1", "KNOWS", "2"]]
    assert "and 1 more as having no head, relation or tail" in notices.text


def test_index_and_extra_columns_are_ignored_by_name(write, frame, facts, notices):
    assert (
        rows(write(frame.assign(weight=0.5, note="x")[["note", "tail", "weight", "head", "relation"]].to_csv()))
        == facts
    )
    assert "ignored columns 1, note, weight" in notices.text


@pytest.mark.parametrize("header", [True, False])
def test_index_beside_unnamed_columns(write, facts, header):
    assert rows(write(pd.DataFrame(facts).to_csv(header=header))) == facts


@pytest.mark.parametrize("order, option", [([0, 2, 1], "1,3,2"), ([1, 0, 2], "2,1,3")])
def test_another_order_is_never_silently_misread(write, frame, facts, order, option):
    path = write(frame.iloc[:, order].to_csv(index=False, header=False))
    with pytest.raises(KGError, match=f"--columns {option}"):
        load(path)
    assert rows(path, columns=option) == facts


@pytest.mark.parametrize(
    "lines",
    [
        [f"user{number},item{number},likes" for number in range(12)],
        [f"{number},{(number + 1) % 12},{number % 2}" for number in range(12)],
        [f"n{number},n{(number + 1) % 12},0.{number}" for number in range(12)],
        [f"n{number},Person,knows,n{(number + 1) % 12},Person" for number in range(12)],
        ["Ana,Lima,born_in", "Bo,Quito,born_in", "Cy,Acme,works_at"],
        ["source,target,verb", "a,b,r"],
        ["head,relation", "a,r"],
        ["head,relation,tail,tail", "a,r,b,c"],
    ],
)
def test_doubtful_columns_name_the_option(write, lines):
    with pytest.raises(KGError, match="--columns"):
        load(write("\n".join(lines)))


@pytest.mark.parametrize("header", [["who", "does", "what"], [0, 1, 2], ["person", "relation", "place"]])
def test_a_possible_header_names_the_option(write, frame, facts, header):
    path = write(frame.to_csv(index=False, header=header))
    with pytest.raises(KGError, match=r"line 1 .* --header .* --no-header"):
        load(path)
    assert rows(path, header=True) == facts
    assert rows(path, header=False) == [list(map(str, header)), *facts]


@pytest.mark.parametrize("first", ["start,precedes,end", "s,precedes,t"])
def test_a_fact_made_of_header_words_is_kept(write, first):
    assert len(rows(write(f"{first}\nend,precedes,t\n"))) == 2


def test_columns_by_name(write, frame, facts):
    path = write("A title\n" + frame.set_axis(["Who", "Does", "What"], axis=1).iloc[:, ::-1].to_csv(index=False))
    assert rows(path, columns="who, does, what") == rows(path, columns=["Who", 2, 1]) == facts
    for columns, message in [("who,dose,what", "'Does'"), ("1,2,4", "1 to 3"), ("1", "takes"), ("1,1,2", "twice")]:
        with pytest.raises(KGError, match=message):
            rows(path, columns=columns)


@pytest.mark.parametrize("text", ["1 2\n2 3\n", "source,target,weight\n1,2,0.5\n2,3,1\n", "# From\tTo\n1\t2\n2\t3\n"])
def test_an_edge_list_has_one_relation(write, text):
    assert rows(write(text)) == [["1", "related_to", "2"], ["2", "related_to", "3"]]


def test_a_graph_settles_short_files(write, frame):
    graph = KnowledgeGraph.from_pandas(frame)
    assert rows(write("Ana,Bo,knows\n"), graph=graph) == [["Ana", "knows", "Bo"]]
    queries = [["?", "knows", "Bo"], ["Ana", "?", "Bo"], ["Ana", "?", "Bo"], ["Nobody", "knows", "?"]]
    for count in range(1, 5):
        assert rows(write("\n".join(map(",".join, queries[-count:]))), graph=graph) == queries[-count:]
    assert rows([tuple(query) for query in queries], graph=graph) == queries


def test_relations_that_look_like_our_own_stay_distinct():
    names = ["r", "r_inverse", "r_reverse", "self"]
    graph = load([("a", name, "b") for name in names]).graph
    assert graph.relations.names.tolist() == names
    assert len(set(graph.extended_triples()[:, 1])) == 9
