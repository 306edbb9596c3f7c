"""Every recipe, and every variant of a bundled study, trains: for one epoch, on a small graph."""

import numpy as np
import pytest
from planted import family

import kgtoolkit as kg
from kgtoolkit.recipes import recipe, recipe_names
from kgtoolkit.studies import read_study, study_names, study_path


def distinct_trainings():
    named = {name: recipe(name) for name in recipe_names()}
    for study in study_names():
        named |= {f"{study}: {case.variant}": case for case in read_study(study_path(study)).cases({}, {})}
    brief = {"epochs": 1, "patience": 1}
    found = {(each.model, *sorted((each.settings | brief).items())): name for name, each in named.items()}
    return [pytest.param(model, dict(settings), id=name) for (model, *settings), name in found.items()]


@pytest.mark.parametrize(("model", "settings"), distinct_trainings())
def test_it_trains_and_scores(model, settings):
    run = kg.train(family(4), model, **settings)
    assert np.isfinite(run.score(run.data.graph.to_pandas())["score"]).all()
