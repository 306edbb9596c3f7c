import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from planted import family, family_facts, inductive_family
from table_scorer import TableScorer, numbered_graph

import kgtoolkit as kg
from kgtoolkit.cli import main
from kgtoolkit.evaluation.breakdown import breakdown, query_table
from kgtoolkit.evaluation.comparison import paired_differences
from kgtoolkit.evaluation.protocols import rank
from kgtoolkit.graph import Dataset


def quick(data, **options):
    return kg.train(data, "complex", epochs=2, dim=8, **options)


def test_breakdown_by_hand():
    graph = numbered_graph([[0, 0, 1], [0, 0, 2], [0, 1, 1]], entities=4, relations=2)
    test = np.array([[3, 0, 1], [2, 1, 0], [3, 1, 2]])
    # A higher id scores higher. The tails rank 3, 4 and 2, and the heads 1, 2 and 1.
    queries = query_table(graph, rank(TableScorer(graph, np.arange(4)), test, graph.index(graph.triples, test)))
    assert queries["triple"].tolist() == [0, 1, 2, 0, 1, 2]
    expected = {
        "relation": [["relation0001", 4, 9 / 4], ["relation0000", 2, 2]],
        "asked_degree": [["0", 2, 2.5], ["1", 2, 2.5], ["2-3", 2, 1.5]],
        "answer_degree": [["0", 2, 1], ["1", 2, 2], ["2-3", 2, 3.5]],
    }
    for key, rows in expected.items():
        assert breakdown(queries, key)[[key, "queries", "mean_rank"]].to_numpy().tolist() == rows


def test_the_interval_is_paired_and_keeps_a_triples_queries_together():
    rng = np.random.default_rng(0)
    gains = rng.normal(0.1, 0.2, 400)
    base = pd.DataFrame({"triple": np.tile(np.arange(400), 2), "mrr": rng.normal(0, 10, 800)})
    other = base.assign(mrr=base["mrr"] + np.tile(gains, 2))
    difference, low, high = paired_differences(base, other, ["mrr"], 0).loc["mrr"]
    assert difference == pytest.approx(gains.mean())
    assert [difference - low, high - difference] == pytest.approx([1.96 * gains.std() / 20] * 2, rel=0.1)
    assert paired_differences(base[:9], other[:9], ["mrr"], 0)[["low", "high"]].isna().all(axis=None)


def test_command_agrees_with_evaluate(saved, trained, tmp_path):
    weak, folders = quick(family(), out=tmp_path), [str(tmp_path), saved("paths")]
    found = json.loads(CliRunner().invoke(main, ["compare", *folders, "--json"]).stdout)
    first, second = (run.evaluate()["mrr"] for run in (weak, trained("paths")))
    assert [row["mrr"] for row in found["metrics"]] == [first, second]
    gap = found["differences"][0]
    assert gap["low"] < gap["difference"] == pytest.approx(second - first) and gap["difference"] < gap["high"]
    assert found["by_relation"][1]["difference"] == pytest.approx(second - first)
    text = CliRunner().invoke(main, ["compare", *folders]).stdout
    assert f"{second - first:.4f}" in text and "father" in text and "protocol full" in text


@pytest.mark.parametrize("protocol", ["full", "sampled"])
def test_other_ids_are_the_same_data(protocol):
    run = quick(family())
    graph, rng = run.data.graph, np.random.default_rng(0)
    entities, relations = rng.permutation(graph.num_entities), rng.permutation(graph.num_relations)
    new_ids = [np.argsort(order) for order in (entities, relations, entities)]
    splits = {
        split: rng.permutation(np.column_stack([ids[column] for ids, column in zip(new_ids, triples.T, strict=True)]))
        for split, triples in run.data.splits.items()
    }
    twin = quick(Dataset.from_ids(graph.entities.take(entities), graph.relations.take(relations), splits, "twin"))
    with torch.no_grad():
        twin.model.entities[:], twin.model.bias[:] = run.model.entities[entities], run.model.bias[entities]
        twin.model.relations[:] = run.model.relations[np.append(relations, relations + len(relations))]
    assert not kg.compare(run, twin, protocol=protocol).differences[["difference", "low", "high"]].any(axis=None)


def test_a_constant_scorer_lands_at_chance(trained):
    constant = quick(family())
    with torch.no_grad():
        constant.model.entities.zero_(), constant.model.bias.zero_()
    found = kg.compare(constant, trained("paths"), protocol="sampled")
    assert found.metrics.loc[0, ["mean_rank", "hits@10", "auc_pr"]].tolist() == [25.5, 0, 0.5]
    assert found.differences["low"][0] > 0


def test_refuses_what_differs(trained):
    run, data = trained("complex"), family()
    lacking = replace(data, graph=data.graph.without(data.train[:1]))
    example = ", ".join(data.graph.to_pandas(data.train[:1]).iloc[0])
    cases = [
        ((run, quick(lacking)), rf"train facts only in complex \(1\): 1, such as \({example}\)"),
        ((run, quick(replace(data, test=data.test[[0, *range(len(data.test))]]))), r"test facts only in complex \(2\)"),
        ((run, quick(inductive_family())), "protocols differ"),
        ((quick(family_facts()), quick(family_facts(), seed=1)), "split by the seed"),
        ((run,), "two or more"),
    ]
    for runs, message in cases:
        with pytest.raises(kg.KGError, match=message):
            kg.compare(*runs)
    with pytest.raises(kg.KGError, match="fitted on the validation"):
        kg.compare(run, trained("paths"), split="valid")
