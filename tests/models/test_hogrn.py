import numpy as np
import pytest
import torch
from planted import family

from kgtoolkit.errors import KGError
from kgtoolkit.evaluation import evaluate
from kgtoolkit.models.hogrn import HoGRN, HoGRNSettings
from kgtoolkit.sampling.message_graph import MessageGraph
from kgtoolkit.training.deadline import Deadline
from kgtoolkit.training.loop import Trainer
from kgtoolkit.training.one_against_all import OneAgainstAll

DATA = family()
GRAPH = DATA.graph
HELD_OUT = np.concatenate([DATA.valid, DATA.test])
SMALL = {"dim": 32, "reasoning_dim": 16, "filters": 4, "precision": "float32"}
NO_NOISE = {"entity_dropout": 0, "channel_dropout": 0, "feature_dropout": 0, "decoder_dropout": 0}


def untrained(**given):
    torch.manual_seed(0)
    settings = HoGRNSettings.parse(given)
    model = HoGRN.create(GRAPH.num_entities, GRAPH.num_relations, settings)
    return model, OneAgainstAll(model, DATA.without_test(), settings, 0), settings


def trained(**given):
    model, objective, settings = untrained(**given)
    Trainer(model, objective, settings, 0).fit(Deadline())
    return model.bind(GRAPH)


def lively(**given):
    """An untrained model whose attentions are neither near zero nor saturated."""
    model, objective, _ = untrained(**SMALL | NO_NOISE | {"layers": 2} | given)
    for table in model.entities, model.relations, *model.self_loops:
        torch.nn.init.normal_(table, std=0.6)
    return model, objective


def batch_loss(objective):
    return objective.loss(np.arange(0, objective.size, 7), np.random.default_rng(0))


def relation_names(steps):
    names = GRAPH.relations.names.tolist()
    return [(names + [f"inverse {name}" for name in names])[relation] for relation in steps[:, 1]]


@pytest.fixture(scope="module")
def scorer():
    return trained(epochs=40)


def test_the_defaults_learn_that_a_mothers_husband_is_the_father(scorer):
    assert evaluate(scorer, DATA.test, DATA.known)["mrr"] > 0.7


def test_the_planted_rule_is_the_explanation(scorer):
    strongest = [relation_names(scorer.evidence(triple, 1)[0].steps) for triple in HELD_OUT]
    assert strongest.count(["mother", "husband"]) >= 0.9 * len(HELD_OUT)


@pytest.mark.parametrize(
    "given",
    [
        {"decoder": "transe", "score_scale": 0.3},
        {"decoder": "conve", "lr": 0.02, "l2": 0, "epochs": 70},
        {"decoder": "complex"},
        {"reasoning": False, "score_scale": 1},
        {"layers": 2, "scaling": "authors", "mask_ratio": 0.1, "message_dropout": 0.1, "contrastive_weight": 0.01},
    ],
    ids=lambda given: "-".join(map(str, given.values())),
)
def test_every_variant_learns_the_rule(given):
    assert evaluate(trained(**SMALL | {"epochs": 50} | given), DATA.test, DATA.known)["mrr"] > 0.5  # chance is 0.03


@pytest.mark.parametrize(("decoder", "loss"), [("distmult", "binary"), ("transe", "softmax"), ("conve", "softmax")])
def test_the_tuned_path_equals_plain_torch(decoder, loss):
    results = []
    for fused in True, False:
        model, objective = lively(decoder=decoder, loss=loss, fused=fused, scaling="authors")
        value = batch_loss(objective)
        results.append((value, *torch.autograd.grad(value, [model.entities, model.relations, *model.self_loops])))
    for tuned, plain in zip(*results, strict=True):
        assert (tuned - plain).norm() < 1e-3 * plain.norm()


@pytest.mark.parametrize("scaling", ["paper", "authors"])
def test_evidence_is_equation_6_in_the_stronger_direction(scaling):
    model, _ = lively(scaling=scaling)
    scorer, messages = model.bind(GRAPH), MessageGraph.of(GRAPH, scaling)
    flat, scale = messages.flat, messages.scale
    edges = torch.stack([*flat.edges(), flat.edata["relation"]], 1).tolist()
    attention = [
        dict(zip(map(tuple, edges), model.attention.edge_weights(flat, *inputs, scale).abs().tolist(), strict=True))
        for inputs in list(model.propagate(GRAPH))[:2]
    ]

    def flow(hops):
        return np.prod([attention[min(index, 1)][hop] for index, hop in enumerate(hops)])

    found = scorer.evidence(HELD_OUT[0], 100)
    # The longer paths pass a sibling or a town, which under the authors' scaling send nothing one way or the other.
    assert {len(path.steps) for path in found} == ({2, 3} if scaling == "paper" else {2})
    assert [path.weight for path in found] == sorted((path.weight for path in found), reverse=True)
    for path in found:
        head, relation, tail = path.steps.T
        inverse = (relation + GRAPH.num_relations) % (2 * GRAPH.num_relations)
        # In the authors' code a fact's relation carries the message from its tail to its head.
        there, back = (relation, inverse) if scaling == "paper" else (inverse, relation)
        onward, reverse = flow(zip(head, tail, there, strict=True)), flow([*zip(tail, head, back, strict=True)][::-1])
        layers = (1, 2, 2)[: len(head)]
        assert path.weight == pytest.approx(max(onward, reverse), rel=1e-5)
        assert path.layers == (layers if onward >= reverse else layers[::-1])


def test_ends_that_no_path_joins_have_no_evidence(scorer):
    child = HELD_OUT[0, 0]
    alone = GRAPH.without(GRAPH.triples[GRAPH.triples[:, 0] == child])
    assert scorer.model.bind(alone).evidence(HELD_OUT[0], 5) == []


def test_without_reasoning_relations_pass_unchanged():
    model, _ = lively(reasoning=False)
    assert torch.equal(model.encode(GRAPH)[1], model.relations)


@pytest.mark.parametrize("reason_first", [False, True])
def test_reason_first_decides_which_relations_the_entities_see(reason_first):
    model, _ = lively(layers=1, reason_first=reason_first)
    entities, _ = model.encode(GRAPH)
    entities[0, 0].backward()
    assert all((weight.grad is not None) == reason_first for weight in model.reasoning.parameters())


def test_the_contrastive_loss_is_added_with_its_weight():
    (model, plain), (_, penalised) = lively(), lively(contrastive_weight=0.5, temperature=0.2)
    relations = model.encode(GRAPH)[1]
    similarity = torch.cosine_similarity(relations[:, None], relations, dim=2) / 0.2
    expected = torch.nn.functional.cross_entropy(similarity, torch.arange(len(relations)), reduction="sum")
    torch.testing.assert_close(batch_loss(penalised) - batch_loss(plain), 0.5 * expected, rtol=1e-3, atol=1e-4)


def test_transe_starts_inverses_as_negatives_and_lowers_its_margin_when_stalled():
    model, *_ = untrained(decoder="transe", start="xavier", margin=15, margin_patience=2)
    assert torch.equal(*(sign * half for sign, half in zip((1, -1), model.relations.chunk(2), strict=True)))
    margins = []
    for stall in range(1, 7):
        model.stalled(stall)
        margins.append(model.decoder.margin.item())
    assert margins == [15, 10, 10, 5, 5, 5]


def test_complex_refuses_an_odd_dim():
    with pytest.raises(KGError, match="even dim"):
        HoGRNSettings.parse({"decoder": "complex", "dim": 7})
