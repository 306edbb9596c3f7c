from dataclasses import replace

import numpy as np
import pytest

import kgtoolkit as kg
from kgtoolkit.evaluation import calibration
from kgtoolkit.evaluation.calibration import Calibration, expected_calibration_error
from kgtoolkit.evaluation.classification import best_threshold


def test_a_bent_curve_is_recovered():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 3, 60_000)
    chances = 1 / (1 + np.exp(1 - np.where(scores > 0, 0.3 * scores, scores)))
    fitted = Calibration.fit(scores, rng.random(len(scores)) < chances, "")
    assert np.abs(fitted(scores) - chances).mean() < 0.01
    assert (np.diff(fitted(np.linspace(-30, 30, 500))) > 0).all()


def test_weights_stand_for_repeated_examples():
    rng = np.random.default_rng(0)
    true = np.arange(600) < 100
    scores, weights = rng.normal(size=600) + 2 * true, np.where(true, 1, 7)
    weighted, repeated = (
        Calibration.fit(scores, true, "", weights),
        Calibration.fit(scores.repeat(weights), true.repeat(weights), ""),
    )
    np.testing.assert_allclose(weighted(scores), repeated(scores), atol=1e-3)


def test_a_few_separable_examples_give_no_certainty_and_one_class_gives_nothing():
    scores = np.array([0.0, 1, 2, 8, 9])
    assert 0.5 < Calibration.fit(scores, scores > 5, "")(scores[-1:])[0] < 0.9
    assert Calibration.fit(scores, scores > 50, "") is None


def test_calibration_error_by_hand():
    assert expected_calibration_error(np.array([0.05, 0.05, 0.9, 1.0]), np.array([0, 1, 1, 0])) == pytest.approx(
        (0.9 + 0.9) / 4
    )


def test_the_threshold_is_the_best_of_all_cuts():
    rng = np.random.default_rng(1)
    true, false = rng.integers(3, 12, 40).astype(float), rng.integers(8, size=70).astype(float)
    right = [(true > cut).sum() + (false <= cut).sum() for cut in (best_threshold(true, false), *range(-1, 13))]
    assert right[0] == max(right)


def test_top_answers_on_test_are_calibrated(world):
    assert world.evaluate(calibration=True)["ece"] < 0.03


def test_sampled_wrong_answers_calibrate_a_costly_scorer_as_all_of_them_do(world, monkeypatch):
    scorer, data = world.model.bind(world.data.graph), world.data
    scorer.costly = True
    monkeypatch.setattr(calibration, "_MOST_COSTLY_SCORES", 200_000)
    fitted = calibration.calibrate(scorer, data.valid, 0)
    scorer.costly = False
    scores, true = calibration.top_answers(scorer, data.test, 0)
    assert expected_calibration_error(fitted(scores), true) < 0.04


def test_own_negatives_give_other_probabilities_and_an_accuracy(trained, tmp_path):
    run = replace(trained("paths"))
    negatives = [(f"child{number}-0", "father", f"father{number + 1}") for number in range(20)]
    assert run.evaluate(negatives=negatives[10:])["thresholds"] == "random negatives"
    run.calibrate(negatives[:10]).save(tmp_path)
    run = kg.load_run(tmp_path)
    rows = run.score([("child2-0", "father", "father2"), negatives[15]])
    assert rows["probability"][0] > 0.5 > rows["probability"][1]
    assert "given negatives" in rows.attrs["probability"]
    assert run.evaluate(negatives=negatives[10:])["accuracy"] == 1
    assert run.evaluate(negatives=run.data.graph.to_pandas(run.data.test))["accuracy"] == 0.5
    with pytest.raises(kg.KGError, match="are facts of the graph"):
        run.calibrate([("child1-1", "father", "father1")])
