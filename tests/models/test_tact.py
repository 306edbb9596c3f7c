import numpy as np
import pytest
import torch
from planted import family

from kgtoolkit.models.tact import TACT, TACTSettings
from kgtoolkit.training.checkpoints import Checkpoints
from kgtoolkit.training.deadline import Deadline
from kgtoolkit.training.loop import Trainer, snapshot
from kgtoolkit.training.sampled_negatives import SampledNegatives

DATA = family(6).without_test()


def trainer_of(**given):
    torch.manual_seed(0)
    model, settings = TACT(DATA.graph.num_relations), TACTSettings(epochs=4, valid_triples=1, **given)
    return Trainer(model, SampledNegatives(model, DATA, settings, 0), settings, 0)


def test_each_half_trains_its_own_weights():
    trainer = trainer_of()
    states = [snapshot(trainer.model)]
    trainer.fit(Deadline(), lambda *_: states.append(snapshot(trainer.model)))
    for name, expected in {"relations": [1, 1, 0, 0], "correlation.logits": [0, 0, 1, 1]}.items():
        assert [not states[epoch][name].equal(states[epoch + 1][name]) for epoch in range(4)] == expected


def test_the_second_half_starts_from_the_scores_of_the_first_and_is_never_left():
    model = trainer_of().model
    before = model.bind(DATA.graph).score(DATA.train)
    model.begin_epoch(3, 4)
    model.begin_epoch(5, 20)
    assert model.state_dict()["correlated"]
    np.testing.assert_allclose(model.bind(DATA.graph).score(DATA.train), before, atol=1e-6)


@pytest.mark.parametrize(("stop", "averaging"), [(1, 0), (2, 0.5), (3, 0.5)])
def test_a_resumed_run_equals_an_unbroken_one(stop, averaging):
    checkpoints, ends = Checkpoints(), []

    def watch(trainer, _):
        if len(trainer.record.history) == stop:
            checkpoints.save("model", trainer)
        if len(trainer.record.history) == 4:
            ends.append((snapshot(trainer.model), snapshot(trainer.judged)))

    trainer_of(averaging=averaging).fit(Deadline(), watch)
    resumed = trainer_of(averaging=averaging)
    assert checkpoints.restore("model", resumed)
    resumed.fit(Deadline(), watch)
    torch.testing.assert_close(*ends, atol=0, rtol=0)
    assert ends[1][1]["correlated"]
