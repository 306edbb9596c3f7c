from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from planted import family_facts

import kgtoolkit as kg
from kgtoolkit.evaluation.ranks import best_in_rows
from kgtoolkit.inference import discovery
from kgtoolkit.models import base

TRIPLE = ["head", "relation", "tail"]


@pytest.fixture(scope="module")
def typed(trained):
    """With readable names, of which "Sam" is shared, and with types."""
    run = trained("paths")
    ids = run.data.graph.entities.names.to_series()
    names = ids.str.upper().replace({"FATHER1": "Sam", "CHILD1-1": "Sam"})
    return replace(
        run, data=run.data.described(pd.DataFrame({"id": ids, "name": names, "type": ids.str.extract("([a-z]+)")[0]}))
    )


@pytest.fixture(scope="module")
def everything(trained):
    """Every triple that the graph lacks, scored one by one, best first."""
    graph = trained("paths").data.graph
    triples = np.indices((graph.num_entities, graph.num_relations, graph.num_entities)).reshape(3, -1).T
    rows = trained("paths").score(graph.to_pandas(triples))
    return rows[rows["status"] != "train"].sort_values("score", ascending=False)


@pytest.mark.parametrize("top", [1, 3, 50])
def test_best_in_rows_equals_a_stable_sort(top):
    scores = np.random.default_rng(top).choice([-np.inf, 0, 1, 2], (30, 9)).astype(np.float32)
    expected = [
        (r, c) for r, row in enumerate(scores) for c in np.argsort(-row, kind="stable")[:top] if row[c] > -np.inf
    ]
    assert list(zip(*best_in_rows(scores, top), strict=True)) == expected


@pytest.mark.parametrize("blank", TRIPLE)
def test_any_slot_is_filled_with_the_best_scores(trained, everything, blank):
    given = {slot: name for slot, name in zip(TRIPLE, ["child0-0", "father", "father0"], strict=True) if slot != blank}
    rows = trained("paths").predict(**given, top=4)
    expected = everything[(everything[list(given)] == pd.Series(given)).all(axis=1)].head(4)
    np.testing.assert_allclose(rows["score"], expected["score"], atol=1e-4)
    assert rows.loc[0, [*TRIPLE, "status"]].tolist() == ["child0-0", "father", "father0", "valid"]


def test_known_facts_are_left_out_unless_asked_for(trained):
    run = trained("paths")
    assert "father1" not in run.predict("child1-1", "father", top=1000)["tail"].tolist()
    assert run.predict("child1-1", "father", include_known=True).loc[0, ["tail", "status"]].tolist() == [
        "father1",
        "train",
    ]


def test_one_file_is_all_the_users_graph():
    facts = family_facts(10)
    run = kg.train(facts, "paths", epochs=1, max_length=2)
    assert set(run.discover(10**6)["status"]) == {"new"}
    assert set(run.score(facts)["status"]) == {"train", "valid", "test"}
    assert len(run.reasoner().graph) == len(facts)


def test_many_queries_keep_their_order_and_bind_the_graph_once(trained, monkeypatch):
    run, bound = replace(trained("hogrn")), []
    bind = run.model.bind
    monkeypatch.setattr(run.model, "bind", lambda graph: bound.append(graph) or bind(graph))
    kinds = [
        ("child0-0", "father", "?"),
        ("?", "mother", "mother3"),
        ("child2-0", "?", "father2"),
        ("child4-0", "father", "?"),
    ]
    rows = run.predict(queries=kinds * 25_000, top=2)
    assert rows["query"].tolist() == np.arange(100_000).repeat(2).tolist()
    for index, query in enumerate(kinds):
        alone = run.predict(*(None if name == "?" else name for name in query), top=2)
        assert rows.loc[rows["query"] == 400 + index, TRIPLE].to_numpy().tolist() == alone[TRIPLE].to_numpy().tolist()
    assert len(bound) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"head": "chlid0-0", "relation": "father"}, "Did you mean 'child0-0'"),
        ({"head": "child0-0"}, "two of head, relation and tail"),
        ({"head": "child0-0", "relation": "father", "top": 0}, "top must be"),
        ({"queries": [("child0-0", "father", "?"), ("?", "father", "?")]}, "Query 2 .* exactly one slot"),
        ({"queries": [("child0-0", "fathr", "?")]}, "Query 1: Unknown relation 'fathr'"),
        ({"head": "child0-0", "relation": "father", "types": "father"}, "no entity types"),
    ],
)
def test_a_bad_query_gets_a_message(trained, options, message):
    with pytest.raises(kg.KGError, match=message):
        trained("paths").predict(**options)


def test_scoring_keeps_every_row_and_marks_an_unknown_name(typed):
    triples = family_facts().sample(2764, replace=True, random_state=0)
    triples.iloc[1000, 2] = "nobody"
    rows = typed.score(triples)
    assert rows[TRIPLE].to_numpy().tolist() == triples.to_numpy().tolist()
    assert np.flatnonzero(rows["score"].isna()).tolist() == [1000]
    assert rows.loc[1000, "status"] == "unknown tail"


def test_readable_names_work_in_queries_and_show_in_answers(typed):
    assert typed.predict("CHILD0-0", "father").loc[0, ["tail", "tail_name"]].tolist() == ["father0", "FATHER0"]
    assert "CHILD0-0 -mother-> MOTHER0" in str(typed.explain("CHILD0-0", "father", "father0"))
    assert typed.predict("baby", "father", add=[("baby", "mother", "MOTHER7")]).loc[0, "tail"] == "father7"
    for ask in (lambda: typed.predict("Sam", "father"), lambda: typed.discover(add=[("baby", "father", "Sam")])):
        with pytest.raises(kg.KGError, match=r"'Sam' is the name of 2.*'child1-1'.*'father1'"):
            ask()


def test_types_and_lists_limit_the_candidates(typed, tmp_path):
    assert typed.predict("child0-0", "father", types="town", top=99)["tail"].str.startswith("town").sum() == 8
    (tmp_path / "names.txt").write_text("MOTHER3\nfather9\n")
    assert sorted(typed.predict("child0-0", "father", candidates=tmp_path / "names.txt")["tail"]) == [
        "father9",
        "mother3",
    ]
    found = typed.discover(20, types="town", head_types="mother")
    assert len(found) == 20
    assert (found["head"].str.startswith("mother") & found["tail"].str.startswith("town")).all()
    metrics = typed.evaluate(types="father")
    assert (metrics["candidates"], metrics["queries"]) == (40, len(typed.data.test))
    with pytest.raises(kg.KGError, match="leave no entity"):
        typed.predict("child0-0", "father", types="town", candidates=["father0"])


@pytest.mark.parametrize(("top", "at_once"), [(1, 2**22), (100, 2**22), (100, 2000), (5000, 20_000)])
def test_discover_equals_brute_force(trained, everything, monkeypatch, top, at_once):
    monkeypatch.setattr(base, "_SCORES_AT_ONCE", at_once)
    found = trained("paths").discover(top)
    np.testing.assert_allclose(found["score"], everything["score"].head(top), atol=1e-4)
    paired = found.merge(everything, on=[*TRIPLE, "status"], validate="one_to_one")
    assert len(paired) == top
    np.testing.assert_allclose(paired["score_x"], paired["score_y"], atol=1e-4)


@pytest.mark.parametrize("model", ["paths", "hogrn", "mines"])
def test_a_shortlist_still_finds_the_missing_facts(trained, monkeypatch, model):
    monkeypatch.setattr(discovery, "_EXHAUSTIVE_UP_TO", (0, 0))
    monkeypatch.setattr(discovery, "_SHORTLIST", (0, 0))
    run = trained(model)
    found = run.discover(20, "father", head_candidates=[f"child{number}-0" for number in range(0, 40, 2)])
    assert found["status"].isin(["valid", "test"]).sum() >= 15
    np.testing.assert_allclose(found["score"], run.score(found[TRIPLE])["score"], atol=1e-4)


def test_vectors_come_by_name(trained):
    run = trained("complex")
    vectors = run.vectors().set_index("id")
    np.testing.assert_array_equal(
        vectors.loc["mother3"], run.model.entities[run.data.graph.entities.id("mother3")].detach()
    )
    assert run.vectors("relations")["id"].tolist() == ["father", "husband", "lives_in", "mother"]
    with pytest.raises(kg.KGError, match="no vectors"):
        trained("paths").vectors()
