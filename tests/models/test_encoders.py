import shutil
from typing import get_args

import numpy as np
import pytest
import torch
from planted import family, random_graph

import kgtoolkit as kg
from kgtoolkit.graph import Dataset, invert
from kgtoolkit.models import MODELS, embedding, encoder
from kgtoolkit.models.embedding import Step
from kgtoolkit.sampling.message_graph import MessageGraph
from kgtoolkit.training.loop import Trainer
from kgtoolkit.training.one_against_all import OneAgainstAll, Plan

ENCODERS = [name for name, kind in MODELS.items() if issubclass(kind, encoder.EncoderModel)]
DATA = family()
SMALL = {"dim": 16, "filters": 4, "core_dim": 4, "precision": "float32"}


def untrained(name, data=DATA, **given):
    torch.manual_seed(0)
    settings = MODELS[name].settings_type.parse(given)
    model = MODELS[name].create(data.graph.num_entities, data.graph.num_relations, settings)
    return Trainer(model, OneAgainstAll(model, data, settings, 0), settings, 0)


@pytest.mark.parametrize("decoder", get_args(encoder.DecoderName))
@pytest.mark.parametrize("name", ENCODERS)
def test_any_encoder_goes_with_any_decoder(name, decoder):
    trainer, rng = untrained(name, decoder=decoder, lr=0.05, score_scale=0.5, **SMALL), np.random.default_rng(0)
    losses = [trainer.step(np.arange(len(DATA.train)), rng) for _ in range(20)]
    assert losses[-1] < 0.85 * losses[0]


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("name", ENCODERS)
def test_chunks_and_unlimited_samples_encode_as_the_whole_graph_does(name, fused, monkeypatch):
    model, graph = untrained(name, layers=2, fused=fused, **SMALL).model.eval(), DATA.graph
    whole, hidden, asked = model.encode(graph)[0], np.arange(0, len(graph), 5), np.array([9, 0, 77, 3])
    monkeypatch.setattr(encoder, "_EDGES_AT_ONCE", 100)
    torch.testing.assert_close(model.encode(graph)[0], whole)
    results = []
    for mini_batch in True, False:
        rows = model.encode_step(graph, Step(asked, hidden, mini_batch, 1000, np.random.default_rng(0)))[0]
        (gradient,) = torch.autograd.grad(rows.square().sum(), model.entities)
        assert gradient.is_sparse == mini_batch
        results.append((rows, gradient.to_dense()))
    torch.testing.assert_close(*results)
    assert not torch.allclose(rows, whole[asked])


@pytest.mark.parametrize("scaling", ["paper", "authors", "mean"])
@pytest.mark.parametrize("name", ENCODERS)
def test_a_score_without_facts_is_that_of_the_smaller_graph_under_the_old_scale(name, scaling, monkeypatch):
    graph = random_graph(1, entities=60, facts=150)
    model = untrained(name, Dataset(graph), layers=2, scaling=scaling, **SMALL).model
    scorer, first = model.bind(graph), graph.triples[0]
    for triple in first, first[[0, 1, 0]], invert(first[None], graph.num_relations)[0]:
        near = graph.triples[(graph.triples[:, ::2] == triple[0]).any(1)]
        facts = np.concatenate([near, graph.triples[::9], [[0, 0, 0]]])
        smaller, kept = graph.without(facts), ~graph.index(facts).contains(graph.triples)
        edges = np.concatenate([kept, kept, np.ones(graph.num_entities, bool)])
        MessageGraph.of(smaller, scaling).scale = MessageGraph.of(graph, scaling).scale[edges]
        expected = model.bind(smaller).score(triple[None])[0]
        assert expected != pytest.approx(scorer.score(triple[None])[0], abs=0, rel=1e-3)
        assert scorer.score_without(triple, facts) == pytest.approx(expected, abs=0, rel=1e-3)
    monkeypatch.setattr(encoder, "_EDGES_AT_ONCE", 5)
    assert scorer.score_without(triple, facts) == pytest.approx(expected, abs=0, rel=1e-3)


@pytest.mark.parametrize("name", ["hogrn", "distmult"])
def test_a_mini_batch_step_touches_few_entities(name):
    data = Dataset(random_graph(0, entities=5000, facts=8000))
    trainer = untrained(name, data, batching="mini-batch", batch_size=4, negatives=4, dim=8)
    before = trainer.model.entities.detach().clone()
    trainer.step(np.arange(4), np.random.default_rng(0))
    assert 8 <= (trainer.model.entities != before).any(1).sum() < 500


@pytest.mark.parametrize("name", ["hogrn", "compgcn"])
def test_mini_batches_learn_the_rule_and_resume_exactly(name, tmp_path):
    given = {"batching": "mini-batch", "dim": 32, "batch_size": 128, "fanout": 5}
    assert kg.train(DATA, name, epochs=45, **given).evaluate(side="tail")["mrr"] > 0.5  # chance is 0.03
    whole = kg.train(DATA, name, epochs=5, **given)
    kg.train(DATA, name, epochs=3, out=tmp_path, **given)
    resumed = kg.train(DATA, epochs=5, out=tmp_path, resume=True)
    assert resumed.history["loss"].tolist() == whole.history["loss"].tolist()


@pytest.mark.parametrize("order", [("full-graph", "mini-batch"), ("mini-batch", "full-graph")])
def test_the_checkpoint_of_another_batching_is_refused(order, tmp_path):
    for batching in order:
        kg.train(DATA, "hogrn", epochs=1, dim=8, batching=batching, out=tmp_path / batching)
    shutil.copytree(*(tmp_path / batching / "checkpoints" for batching in order), dirs_exist_ok=True)
    with pytest.raises(kg.KGError, match="is damaged"):
        kg.train(DATA, epochs=2, out=tmp_path / order[1], resume=True)


def test_mini_batches_are_chosen_for_large_graphs_alone():
    settings, large = encoder.EncoderSettings(), random_graph(0, entities=20_000, facts=200_000)
    assert Plan.of(large, settings, reads_graph=True).mini_batch
    assert not Plan.of(large, settings, reads_graph=False).mini_batch
    assert Plan.of(random_graph(0, entities=60_000), settings, reads_graph=False).mini_batch
    assert not Plan.of(DATA.graph, settings, reads_graph=True).mini_batch
    with pytest.raises(kg.KGError, match="loss=softmax"):
        encoder.EncoderSettings.parse({"batching": "mini-batch", "loss": "binary"})


def test_defaults_follow_the_decoder_and_yield_to_what_is_given():
    parse = MODELS["hogrn"].settings_type.parse
    assert parse({}).l2 > 0 and parse({"decoder": "transe"}).l2 == 0
    assert parse({"decoder": "transe", "l2": "0.5"}).l2 == 0.5


def test_a_large_graph_has_its_own_defaults_in_trainings_searches_and_studies(monkeypatch, tmp_path):
    kg.train(DATA, "hogrn", epochs=1, dim=8, batching="full-graph", out=tmp_path / "small")
    monkeypatch.setattr(embedding, "_MOST_WHOLE_ENTITIES", 10)
    (tmp_path / "study.toml").write_text('data = "demo"\nmodel = "hogrn"\nsample = 5')
    runs = [
        kg.train(DATA, "hogrn", epochs=1, dim=8),
        kg.tune(DATA, "hogrn", out=tmp_path / "tuned", trials=1, epochs=1, dim=8).run,
        kg.load_run(tmp_path / kg.study(tmp_path / "study.toml", tmp_path, seeds=[0], epochs=1, dim=8).runs["run"][0]),
    ]
    assert [run.settings.layers for run in runs] == [1, 1, 1]
    assert kg.train(DATA, "hogrn", epochs=1, dim=8, layers=3).settings.layers == 3
    assert kg.train(DATA, out=tmp_path / "small", resume=True, epochs=2).settings.layers == 2


def test_the_loss_is_cross_entropy_in_both_directions_with_the_l2_penalty():
    trainer = untrained("distmult", entity_dropout=0, l2=".3", score_scale=2, dim=8, precision="float32")
    model, (head, relation, tail) = trainer.model, torch.tensor(DATA.train[:5].T)
    asking, answers = torch.cat([head, tail]), torch.cat([tail, head])
    queries = model.entities[asking] * model.relations[torch.cat([relation, relation + DATA.graph.num_relations])]
    penalty = queries.square().sum(1).mean() + model.entities[answers.unique()].square().sum(1).mean()
    expected = torch.nn.functional.cross_entropy(2 * queries @ model.entities.T, answers) + 0.3 * 2 * penalty
    torch.testing.assert_close(trainer.objective.loss(np.arange(5), np.random.default_rng(0)), expected)
