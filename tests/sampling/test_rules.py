from collections import Counter, defaultdict
from math import prod

import numpy as np
import pytest
import torch
from planted import random_graph

from kgtoolkit.graph import with_inverses
from kgtoolkit.kernels import rule_evidence as columns
from kgtoolkit.kernels.weighted_sample import weighted_sample
from kgtoolkit.sampling.path_features import PathFeatures
from kgtoolkit.sampling.rule_keys import RuleKeys
from kgtoolkit.sampling.rule_paths import rule_paths
from kgtoolkit.sampling.rules import mine
from kgtoolkit.sampling.walks import affordable_bounds

BOUNDS = np.array([1e9, 1e9, 500, 400, 350])


def all_paths(graph, bounds):
    """body -> (head, tail) -> the (forward, backward) weight of each path, by plain recursion."""
    edges, count = with_inverses(graph.triples, graph.num_relations).tolist(), graph.num_relations
    fan, degree = Counter((h, r) for h, r, _ in edges), Counter(h for h, _, _ in edges)
    found = defaultdict(lambda: defaultdict(list))

    def extend(nodes, body):
        inner = list(enumerate(nodes[1:-1]))
        if prod(degree[node] for _, node in inner) > bounds[len(body)]:
            return
        forward = prod(1 / fan[node, body[i + 1]] for i, node in inner)
        backward = prod(1 / fan[node, (body[i] + count) % (2 * count)] for i, node in inner)
        found[body][nodes[0], nodes[-1]].append((forward, backward))
        for head, relation, tail in edges if len(body) + 1 < len(bounds) else ():
            if head == nodes[-1] and tail not in nodes:
                extend((*nodes, tail), (*body, relation))

    for entity in range(graph.num_entities):
        extend((entity,), ())
    return found


def all_rules(graph, bounds):
    rules, by_relation = {}, defaultdict(set)
    for head, relation, tail in graph.triples.tolist():
        by_relation[relation].add((head, tail))
    for body, pairs in all_paths(graph, bounds).items():
        for target, facts in by_relation.items():
            support = len(facts & pairs.keys())
            if body != (target,) and support >= max(1, len(body) - 2):
                heads, tails = ({fact[end] for fact in facts} for end in (0, 1))
                by_head, by_tail = (
                    [pairs[p] for p in pairs if p[0] in heads],
                    [pairs[p] for p in pairs if p[1] in tails],
                )
                rules[target, body] = [
                    support,
                    len(pairs),
                    sum((f * b) ** 0.5 for paths in pairs.values() for f, b in paths),
                    len(by_head),
                    sum(f for paths in by_head for f, _ in paths),
                    len(by_tail),
                    sum(b for paths in by_tail for _, b in paths),
                ]
    return rules


@pytest.mark.parametrize("seed", range(4))
def test_counts_equal_brute_force(seed):
    graph = random_graph(seed)
    rules, expected = mine(graph, BOUNDS), all_rules(graph, BOUNDS)
    targets = rules.coding.split(rules.keys)[0]
    mined = {
        (t, tuple(rules.coding.body(key))): row for t, key, row in zip(targets, rules.keys, rules.counts, strict=True)
    }
    assert mined.keys() == expected.keys()
    assert {len(body) for _, body in mined} >= {1, 2, 3, 4}
    for rule, counts in expected.items():
        np.testing.assert_allclose(mined[rule], counts, rtol=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_evidence_equals_brute_force_and_leaves_a_fact_out_of_its_own_support(seed):
    graph = random_graph(seed)
    paths, facts = all_paths(graph, BOUNDS), set(map(tuple, graph.triples.tolist()))
    expected = defaultdict(list)
    for (target, body), (support, pairs, _, head_pairs, forward, *_) in all_rules(graph, BOUNDS).items():
        for (head, tail), weights in paths[body].items():
            if others := support - ((head, target, tail) in facts):
                share = others * head_pairs / (head_pairs + 5) * sum(f for f, _ in weights) / forward
                expected[head, target, tail].append((others / (pairs + 5), len(weights), share))
    features = PathFeatures.mined_from(graph, BOUNDS)
    queries = np.array([(entity, relation) for entity in range(12) for relation in range(3)])
    rows, entities, evidence = features.evidence(queries)
    found = {(*queries[row], entity): values for row, entity, values in zip(rows, entities, evidence, strict=True)}
    assert {triple for triple, values in found.items() if values[columns.RULES]} == expected.keys()
    for triple, fired in expected.items():
        confidences, counts, shares = np.array(fired).T
        wanted = [columns.RULES, columns.PATH_COUNT, columns.BEST, columns.HEAD_SIDE + columns.SIDE_SHARES]
        np.testing.assert_allclose(
            found[triple][wanted], [len(fired), counts.sum(), confidences.max(), shares.sum()], rtol=1e-4
        )
    for triple in [triple for triple in expected if triple[0] != triple[2]][::15]:
        listed = rule_paths(features, np.array(triple), 10**6)
        assert len(listed) == found[triple][columns.PATH_COUNT]
        assert max(path.confidence for path in listed) == pytest.approx(found[triple][columns.BEST])


def test_rules_do_not_depend_on_the_thread_count():
    graph, threads, mined = random_graph(0, 200, 4, 900), torch.get_num_threads(), []
    try:
        for count in (1, 3):
            torch.set_num_threads(count)
            mined.append(mine(graph, BOUNDS))
    finally:
        torch.set_num_threads(threads)
    np.testing.assert_array_equal(mined[0].counts, mined[1].counts)


def test_a_hub_larger_than_the_first_workspace_is_walked_whole_but_never_crossed():
    leaves = np.arange(1, 50_001)
    spokes = [np.column_stack([0 * leaves, 0 * leaves + relation, leaves]) for relation in (0, 1)]
    graph = random_graph(0, 50_001, 2, 1).with_triples(*spokes)
    bounds = affordable_bounds(graph, 3, 10)
    assert bounds[2] < 100_000
    assert mine(graph, bounds).counts[:, :2].tolist() == [[50_000, 50_000]] * 2


def test_keys_hold_the_longest_rule_of_many_relations():
    coding = RuleKeys(5000)
    body = np.array([[9999, 17, 9998]])
    key = coding.encode(np.array([9999]), body)
    assert coding.longest == 3
    assert coding.body(key[0]).tolist() == body[0].tolist()
    assert coding.inverses(key) == coding.encode(np.array([4999]), np.array([[4998, 5017, 4999]]))


def test_a_weighted_sample_estimates_sums_without_bias():
    rng = np.random.default_rng(0)
    weights, values = rng.pareto(1, 300).astype(np.float32) + 0.3, rng.random(300)
    weights[:5] = values[:5] = 0
    chosen, chances = weighted_sample(np.tile(weights, (4000, 1)), 30, np.arange(4000, dtype=np.float32) / 4000)
    assert (values[chosen] / chances).sum(1).mean() == pytest.approx(values.sum(), rel=0.02)
    assert (chosen == weights.argmax()).any(1).all()
    assert (weights[chosen[np.isfinite(chances)]] > 0).all()


def test_rules_of_many_relations_count_as_those_of_few():
    """The walk then looks a node's children up, in place of listing them."""
    graph = random_graph(0, entities=60, relations=150, facts=150)
    graph = graph.with_triples(graph.triples, (graph.triples + np.array([0, 1, 0])) % [60, 150, 60])
    rules, expected = mine(graph, BOUNDS[:3]), all_rules(graph, BOUNDS[:3])
    targets = rules.coding.split(rules.keys)[0]
    assert len({body[0] for _, body in expected if body}) > 140
    assert len(rules.keys) == len(expected)
    for target, key, counts in zip(targets, rules.keys, rules.counts, strict=True):
        np.testing.assert_allclose(counts, expected[target, tuple(rules.coding.body(key))], rtol=1e-4)
