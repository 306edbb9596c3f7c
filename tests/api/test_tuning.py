import json
import sys
from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner
from planted import family

import kgtoolkit as kg
from kgtoolkit.api import search_space
from kgtoolkit.cli import main
from kgtoolkit.models import MODELS
from kgtoolkit.training.loop import Trainer

SMALL = {"epochs": 3, "dim": 8}


def tuned(out, data=None, **options):
    return kg.tune(data or family(12), "complex", out=out, **SMALL | options)


def test_keeps_the_best_trial_and_starts_with_the_defaults(tmp_path):
    found = tuned(tmp_path, trials=4)
    assert found.trials["mrr"][0] == kg.train(family(12), "complex", **SMALL).validation["mrr"]
    assert found.trials["mrr"].nunique() > 1 and "dim" not in found.trials
    again = kg.train(family(12), "complex", **SMALL, **found.settings)
    assert kg.load_run(tmp_path).validation["mrr"] == again.validation["mrr"] == found.trials["mrr"].max()
    assert pd.read_csv(tmp_path / "trials.csv")["trial"].tolist() == [1, 2, 3, 4]


def test_resumes_to_the_same_trials_whatever_the_test_split(tmp_path, monkeypatch):
    whole, step, steps = tuned(tmp_path / "whole", trials=8).trials.drop(columns="seconds"), Trainer.step, []

    def interrupted(*arguments):
        steps.append(None)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(Trainer, "step", interrupted)
    other = replace(family(12), test=family(12).test[:1])
    with pytest.raises(KeyboardInterrupt):
        tuned(tmp_path / "broken", other, trials=8)
    assert tuned(tmp_path / "broken", other, trials=8).trials.drop(columns="seconds").equals(whole)
    assert len(steps) == 8 * 3 + 1
    with pytest.raises(kg.KGError, match="differs in epochs"):
        tuned(tmp_path / "broken", other, epochs=4)


def test_command_survives_divergence_and_tries_nothing_twice(tmp_path):
    arguments = "tune demo --model complex --set epochs=2 --set dim=4 --search lr=1e30,0.3 --json --out"
    found = json.loads(CliRunner().invoke(main, [*arguments.split(), str(tmp_path)]).stdout)
    by_rate = {trial["lr"]: trial for trial in found["trials"]}
    assert len(found["trials"]) == len(by_rate) == 3
    assert by_rate[1e30]["mrr"] is None and "NaN" in by_rate[1e30]["stopped"]
    assert found["validation"]["mrr"] == by_rate[found["settings"]["lr"]]["mrr"]


def test_the_time_limit_ends_the_search(tmp_path):
    assert len(tuned(tmp_path, time_limit="0.5s").trials) == 1


@pytest.mark.parametrize("model", MODELS)
def test_every_model_has_a_space_around_its_defaults(model):
    start, trials = MODELS[model].settings_type(), []
    space = search_space.default_space(start, ["batch_size"])
    for number in range(8):
        trials.append(search_space.propose(start, space, trials, 0) | {"mrr": 1 / (1 + number)})
    assert {"lr", "dim"} <= space.keys() and "batch_size" not in space
    assert all(search_space._holds(space[key], getattr(start, key)) for key in space)
    assert len({trial["lr"] for trial in trials}) > 5


def test_proposals_are_valid_and_move_towards_the_best():
    start, trials = MODELS["complex"].settings_type(), []
    space = search_space.given_space(start, [], {"dim": "2:400", "smoothing": (0, 0.9)})
    for _ in range(30):
        values = search_space.propose(start, space, trials, 0)
        trials.append(values | {"mrr": 1 - abs(values["smoothing"] - 0.7)})
    assert all(trial["dim"] % 2 == 0 for trial in trials)
    assert max(trial["mrr"] for trial in trials) > 0.97


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"search": {"lrr": "1:2"}}, "Did you mean 'lr'"),
        ({"search": {"lr": "2:1"}}, "two rising numbers"),
        ({"search": {"optimizer": "adagrad:adam"}}, "two rising numbers"),
        ({"search": {"lr": "0:1"}}, "lr cannot be"),
        ({"search": {"dim": "4,8"}}, "both fixed and searched"),
        ({"search": {"valid_triples": "4,8"}}, "same facts"),
        ({"data": replace(family(12), valid=family(12).valid[:0])}, "needs validation facts"),
    ],
)
def test_mistakes_show_before_any_training(tmp_path, options, message):
    with pytest.raises(kg.KGError, match=message):
        tuned(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_leaves_other_folders_alone(tmp_path):
    kg.train(family(12), "complex", out=tmp_path / "run", **SMALL)
    for folder, message in ((tmp_path / "run", "no search made"), (tmp_path, "not empty")):
        with pytest.raises(kg.KGError, match=message):
            tuned(folder)


def test_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    monkeypatch.delitem(sys.modules, "kgtoolkit.api.search_space")
    monkeypatch.delattr("kgtoolkit.api.search_space")
    with pytest.raises(kg.KGError, match=r"kgtoolkit\[tune\]"):
        tuned(tmp_path)
