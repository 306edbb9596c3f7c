import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from planted import family, family_facts, family_splits

import kgtoolkit as kg
from kgtoolkit.graph import Dataset, with_inverses
from kgtoolkit.models.complex import ComplEx, ComplExSettings
from kgtoolkit.training import auto_fitting, deadline, warm_start
from kgtoolkit.training.loop import Trainer
from kgtoolkit.training.one_against_all import OneAgainstAll

SMALL = {"hogrn": {"dim": 8}, "complex": {"dim": 8}, "mines": {"hops": 1}, "paths": {"max_length": 2, "examples": 100}}


def same_weights(one, other):
    first, second = one.model.state_dict(), other.model.state_dict()
    return all(torch.equal(first[name], second[name]) for name in first)


def interrupt_at(monkeypatch, epoch):
    step = Trainer.step

    def interrupted(trainer, *arguments):
        if len(trainer.record.history) + 1 == epoch and trainer.settings.epochs > 4:
            raise KeyboardInterrupt
        return step(trainer, *arguments)

    monkeypatch.setattr(Trainer, "step", interrupted)


@pytest.mark.parametrize("model", SMALL)
def test_ctrl_c_keeps_the_best_model_and_resuming_equals_an_unbroken_run(model, tmp_path, monkeypatch):
    data, settings = family(16), SMALL[model]
    with monkeypatch.context() as patched:
        interrupt_at(patched, 3)
        kg.train(data, model, out=tmp_path, epochs=5, seed=3, **settings)
    stopped = kg.load_run(tmp_path)
    assert (stopped.outcome.record.stop, len(stopped.history)) == ("interrupted", 2)
    assert len(stopped.predict("child0-0", "father")) == 10
    resumed, unbroken = (
        kg.train(data, out=tmp_path, resume=True, epochs=6),
        kg.train(data, model, epochs=6, seed=3, **settings),
    )
    assert same_weights(kg.load_run(tmp_path), unbroken)
    assert resumed.history["loss"].tolist() == unbroken.history["loss"].tolist()
    assert pd.read_csv(tmp_path / "history.csv")["epoch"].tolist() == [1, 2, 3, 4, 5, 6]
    assert not same_weights(unbroken, kg.train(data, model, epochs=6, seed=4, **settings))


def test_a_run_saved_from_memory_can_be_resumed(tmp_path):
    kg.train(family(8), "hogrn", dim=8, epochs=2).save(tmp_path)
    assert same_weights(
        kg.train(family(8), out=tmp_path, resume=True, epochs=4), kg.train(family(8), "hogrn", dim=8, epochs=4)
    )


def test_ctrl_c_in_a_later_stage_of_auto_keeps_path_evidence(tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(auto_fitting, "_train_learned", interrupted)
    kg.train("demo", out=tmp_path, epochs=1, max_length=2, examples=200)
    run = kg.load_run(tmp_path)
    assert run.outcome.record.stop == "interrupted"
    assert run.evaluate(sample=50)["mrr"] > 0.4


def test_a_resumed_run_that_is_cut_short_keeps_the_better_saved_model(world, tmp_path):
    world.save(tmp_path)
    kg.train("demo", out=tmp_path, resume=True, time_limit=0.01)
    assert same_weights(kg.load_run(tmp_path), world)


def test_a_large_auto_run_from_before_mini_batches_resumes_on_the_full_graph(tmp_path, monkeypatch):
    kg.train("demo", out=tmp_path, epochs=1, dim=8, max_length=1, examples=100, time_limit="1h")
    manifest = json.loads((tmp_path / "run.json").read_text())
    del manifest["settings"]["batching"]
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    monkeypatch.setattr("kgtoolkit.models.embedding._MOST_WHOLE_ENTITIES", 10)
    history = kg.train("demo", out=tmp_path, resume=True, epochs=2, time_limit="1h").history
    assert history.groupby("stage").size().to_dict() == {"paths": 2, "complex": 2, "hogrn": 2}


def test_a_warm_start_of_auto_makes_its_own_choice(world):
    assert world.model.choice >= 0
    warm = kg.train("demo", start_from=world, epochs=1, fit_validation=False)
    assert warm.model.choice == -1


def test_a_run_stopped_before_its_first_epoch_opens_but_gives_no_answers(tmp_path, monkeypatch):
    interrupt_at(monkeypatch, 1)
    kg.train(family(8), "hogrn", out=tmp_path, dim=8)
    run = kg.load_run(tmp_path)
    with pytest.raises(kg.KGError, match="--resume"):
        run.predict("child0-0", "father")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dim": 16}, "dim was 8, not 16"),
        ({"seed": 1}, "seed was 0"),
        ({"data": family(9)}, "other data"),
        ({"model": "paths"}, "not paths"),
    ],
)
def test_resuming_names_what_changed(tmp_path, change, message):
    before = kg.train(family(8), "hogrn", out=tmp_path, dim=8, epochs=1)
    with pytest.raises(kg.KGError, match=message):
        kg.train(**{"data": family(8), "out": tmp_path, "resume": True} | change)
    assert same_weights(kg.load_run(tmp_path), before)


@pytest.mark.parametrize("model", SMALL)
def test_the_test_split_has_no_influence(model):
    splits = family_splits(16)
    other = pd.DataFrame(
        [("stranger", "father", "father3"), ("child0-0", "father", "mother2")], columns=splits["test"].columns
    )
    one, two = (
        kg.train(Dataset.from_frames(splits | {"test": test}), model, epochs=2, **SMALL[model])
        for test in (splits["test"], other)
    )
    assert same_weights(one, two)
    assert one.outcome.calibration == two.outcome.calibration
    assert (two.evaluate()["queries"], two.evaluate()["unseen_entity_triples"]) == (4, 1)


def test_the_time_limit_and_patience_end_training(monkeypatch):
    stalled = kg.train(family(8), "complex", dim=8, lr=1e-12, patience=3)
    assert (stalled.outcome.record.stop, len(stalled.history)) == ("no more improvement", 4)
    monkeypatch.setattr(deadline, "monotonic", itertools.count().__next__)
    limited = kg.train(family(8), "complex", dim=8, patience=1000, time_limit="40s")
    assert limited.outcome.record.stop == "time limit"
    assert 1 <= len(limited.history) < 40


@pytest.mark.parametrize(("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("2 min", 120), (2.5, 2.5)])
def test_durations(text, seconds):
    assert deadline.parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "hogrm"}, "Did you mean 'hogrn'"),
        ({"model": "hogrn", "layer": 2}, "Did you mean 'layers'"),
        ({"model": "hogrn", "decoder": "conv"}, "Did you mean 'conve'"),
        ({"epochs": -1}, "epochs cannot be -1"),
        ({"time_limit": "soon"}, "Cannot read the time limit"),
    ],
)
def test_a_bad_choice_is_refused_before_anything_is_written(tmp_path, options, message):
    with pytest.raises(kg.KGError, match=message):
        kg.train(family(8), out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_loss_gone_nan_gets_a_message_and_leaves_the_folder_free(tmp_path):
    with pytest.raises(kg.KGError, match=r"NaN.*lower lr"):
        kg.train(family(8), "complex", lr=1e30, batch_size=16, out=tmp_path)
    assert len(kg.train(family(8), "complex", epochs=1, out=tmp_path).history) == 1


def test_a_file_that_splits_another_way_is_not_tested_on_training_facts():
    facts = family_facts(20)
    run = kg.train(facts, "complex", dim=8, epochs=1, loading={"relation": "father"})
    grown = run.evaluate(pd.concat([facts, facts.assign(head=facts["tail"], tail=facts["head"])]))
    assert run.evaluate(facts) == run.evaluate()
    assert grown["triples"] > len(run.data.test)
    assert grown["triples_in_train"] == 0


def test_a_sample_of_entities_gives_about_the_loss_of_all():
    data, rng = family(300), np.random.default_rng(0)
    model = ComplEx(data.graph.num_entities, data.graph.num_relations, dim=8)
    model.bias.data = torch.tensor(np.log(data.graph.degrees)).float()
    losses = []
    for negatives in (0, 300):
        objective = OneAgainstAll(
            model, data, ComplExSettings(negatives=negatives, batch_size=128, precision="float32"), 0
        )
        batch = np.arange(objective.size)[:: objective.size // 128][:128]
        raw = objective.loss(batch, rng).item()
        answers = with_inverses(data.train, data.graph.num_relations)[batch, 2]
        chosen, log_chance = objective._candidates(answers, rng)
        # The answer's own bias is raised too, by its chance of being drawn.
        raised = -log_chance[pd.Index(chosen).get_indexer(answers)].mean().item()
        losses.append(raw + (raised if negatives else 0))
    assert losses[1] == pytest.approx(losses[0], abs=0.1)


def test_a_grown_graph_starts_from_the_old_weights_and_keeps_the_old_split(tmp_path):
    facts = family_facts(42)
    grown = pd.concat([facts, pd.DataFrame([("aunt", "adopted", "child0-0")], columns=facts.columns)])
    old = kg.train(facts[~facts["head"].str.contains("4[01]")], "hogrn", dim=32, epochs=40, out=tmp_path)
    warm, cold = kg.train(grown, start_from=tmp_path, epochs=1), kg.train(grown, "hogrn", dim=32, epochs=1)
    assert warm.validation["mrr"] > 3 * cold.validation["mrr"]
    assert set(old.score(warm.data.graph.to_pandas(warm.data.test))["status"]) <= {
        "test",
        "unknown head",
        "unknown tail",
    }
    assert len(warm.data.whole) == len(grown)


@pytest.mark.parametrize("model", ["complex", "auto", "mines"])
def test_rows_are_inherited_by_name(trained, model):
    old, splits = trained(model), family_splits()
    splits["train"] = pd.concat(
        [splits["train"], pd.DataFrame([("aunt", "adopted", "uncle")], columns=splits["test"].columns)]
    )
    graph = Dataset.from_frames(splits).graph
    new = old.model.create(graph.num_entities, graph.num_relations, old.settings)
    warm_start.inherit(new, old.settings, graph, old.model, old.data.graph)
    if model == "auto":
        new.paths.learn_rules(graph)
    asked = old.predict("child0-0", "father", top=3)
    scores = new.bind(graph).score(
        np.array(
            [
                [graph.entities.id(h), graph.relations.id(r), graph.entities.id(t)]
                for h, r, t in asked.iloc[:, 1:4].to_numpy()
            ]
        )
    )
    np.testing.assert_allclose(scores, asked["score"], atol=0.1 if model == "auto" else 1e-4)


def test_a_warm_start_refuses_test_facts_that_it_has_learned_and_other_sizes(trained):
    data = family()
    leaky = replace(data, graph=data.graph.with_triples(data.train[5:]), test=data.train[:5])
    with pytest.raises(kg.KGError, match="learned from 5 of these test triples"):
        kg.train(leaky, start_from=trained("complex"))
    with pytest.raises(kg.KGError, match="do not fit"):
        kg.train(data, start_from=trained("complex"), dim=8)
