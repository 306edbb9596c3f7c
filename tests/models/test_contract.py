"""What every model must do."""

import shutil

import numpy as np
import pandas as pd
import pytest
from planted import dense_market

import kgtoolkit as kg
from kgtoolkit.graph import with_inverses
from kgtoolkit.models import MODELS

pytestmark = pytest.mark.parametrize("model", MODELS)


def test_learns_the_planted_rule_of_a_sparse_graph(trained, model):
    # WGCN's messages differ by relation in strength alone, so it mistakes the father for the mother. Chance is 0.03.
    assert trained(model).evaluate(side="tail")["mrr"] > (0.35 if model == "wgcn" else 0.6)


def test_the_defaults_learn_a_small_dense_graph(model):
    epochs = 4 if MODELS[model].handles_new_entities else 15
    assert kg.train(dense_market(), model, epochs=epochs).evaluate()["mrr"] > 0.6  # chance is 0.05


def test_all_candidates_and_single_triples_score_alike(trained, model):
    run = trained(model)
    graph, scorer = run.data.graph, run.reasoner().scorer
    queries = with_inverses(np.concatenate([run.data.test[:2], run.data.train[::150]]), graph.num_relations)[:, :2]
    triples = np.array([(*query, tail) for query in queries for tail in range(graph.num_entities)])
    table = scorer.score_all(queries)
    assert np.isfinite(table).all()
    np.testing.assert_allclose(table.ravel(), scorer.score(triples), atol=2e-4, rtol=1e-4)


def test_answers_the_same_after_it_is_saved_and_moved(trained, saved, model, tmp_path):
    run, loaded = trained(model), kg.load_run(shutil.copytree(saved(model), tmp_path / "moved"))
    pd.testing.assert_frame_equal(loaded.predict("child0-0", "father"), run.predict("child0-0", "father"))
    pd.testing.assert_frame_equal(loaded.history, run.history)
    assert loaded.validation == run.validation


def test_probabilities_rise_with_the_score(trained, model):
    rows = trained(model).predict("child0-0", "father", top=1000)
    assert rows["probability"].between(0, 1).all()
    assert rows["probability"].is_monotonic_decreasing
    assert rows["probability"].iloc[0] > 10 * rows["probability"].median()
    assert "held-out" in rows.attrs["probability"]


@pytest.mark.parametrize("rows", [[("a", "r", "b")], [(f"a{n}", "r", f"b{n}") for n in range(23)]], ids=len)
def test_trains_where_nothing_can_be_held_out(model, rows):
    run = kg.train(pd.DataFrame(rows, columns=["head", "relation", "tail"]), model, epochs=2)
    assert np.isfinite(run.predict(rows[0][0], "r")["score"]).all()
    assert run.explain(*rows[0]).paths == []
    with pytest.raises(kg.KGError, match="no test triples"):
        run.evaluate()
