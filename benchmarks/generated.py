"""Writes a folder of splits of a generated, heavy-tailed graph with planted rules.

python benchmarks/generated.py FOLDER --entities 1000000 --triples 5000000

For each n, these two rules hold nine times in ten:

    X -forth_n-> Y                      gives  Y -back_n-> X
    X -first_n-> A -second_n-> Y        gives  X -both_n-> Y

The other half of the facts are noise. Every relation joins entities of one type to those of one type, and an entity's
name starts with its type.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd

TYPES = ("person", "place", "work", "group")
ROLES = ("forth", "back", "first", "second", "both")
CONCLUSIONS = ("back", "both")
HOLDS = 0.9

_SKEW = 3  # the k-th most popular tail of a type gets a share of about k ** (1 / _SKEW - 1)


def _of_type(types, places, entities):
    """The entity that stands at `places`, from 0 to 1, among those of its type."""
    return (places * (entities // len(TYPES))).astype(np.int64) * len(TYPES) + types % len(TYPES)


def _planted(rng, entities, count, families):
    """About `count` facts. Relation 5n + k has the k-th role in family n."""
    each = round(count / (2.5 + 2 * HOLDS))

    def drawn(size, role, head_type, tail_type):
        family = rng.integers(families, size=size)
        head = _of_type(family + head_type, rng.random(size), entities)
        tail = _of_type(family + tail_type, rng.random(size) ** _SKEW, entities)
        return np.column_stack([head, len(ROLES) * family + ROLES.index(role), tail])

    forth, second, first = drawn(each, "forth", 0, 3), drawn(each // 2, "second", 1, 2), drawn(each, "first", 0, 1)
    # One second step from each entity, so that a first step gives one conclusion.
    second = second[np.unique(second[:, 0] * len(ROLES) * families + second[:, 1], return_index=True)[1]]
    onward = rng.permutation(second)[(len(second) * rng.random(each) ** 2).astype(np.int64)]
    first[:, 0] += onward[:, 1] // len(ROLES) % len(TYPES) - first[:, 0] % len(TYPES)
    first[:, 1], first[:, 2] = onward[:, 1] - 1, onward[:, 0]
    back, both = forth[:, ::-1] + [0, 1, 0], np.column_stack([first[:, 0], onward[:, 1] + 1, onward[:, 2]])
    return np.concatenate([forth, first, second, *(facts[rng.random(each) < HOLDS] for facts in (back, both))])


def _noise(rng, entities, count, relations):
    """Every entity is a head once before any is twice. Some relations are far commoner than others."""
    head = np.concatenate([rng.permutation(entities), rng.integers(entities, size=count)])[:count]
    choices = (relations - head % len(TYPES) - 1) // len(TYPES) + 1
    relation = (choices * rng.random(count) ** 2).astype(np.int64) * len(TYPES) + head % len(TYPES)
    tail = _of_type(relation + 1 + relation // len(TYPES), rng.random(count) ** _SKEW, entities)
    return np.column_stack([head, relation, tail])


def planted_graph(entities, triples, relations=40, hub_edges=0, seed=0):
    """`triples` distinct facts as a table of names, and `hub_edges` more that all have one further entity as tail."""
    if relations < 10 or not 2 * entities <= triples <= entities**2 / 20 or hub_edges > entities:
        raise ValueError("Give 10 relations or more, from 2 to entities / 20 triples an entity, and fewer hub edges.")
    rng, families = np.random.default_rng(seed), relations // (2 * len(ROLES))
    names = [f"{role}_{family}" for family in range(families) for role in ROLES]
    noise = _noise(rng, entities, triples, relations - len(names)) + np.array([0, len(names), 0])
    facts = np.concatenate([_planted(rng, entities, triples // 2, families), noise])
    facts = facts[~pd.Index((facts[:, 0] * relations + facts[:, 1]) * entities + facts[:, 2]).duplicated()][:triples]
    members = rng.permutation(entities)[:hub_edges]
    to_hub = np.column_stack([members, np.full((hub_edges, 2), [relations, entities])])
    head, relation, tail = rng.permutation(np.concatenate([facts, to_hub])).T
    names = pd.array([*names, *(f"noise_{number}" for number in range(relations - len(names))), "member_of"], "string")
    nodes = pd.array([*(f"{TYPES[number % len(TYPES)]}_{number}" for number in range(entities)), "hub"], "string")
    return pd.DataFrame({"head": nodes[head], "relation": names[relation], "tail": nodes[tail]})


def planted_splits(facts, held_out):
    """Valid and test each get `held_out` conclusions of the planted rules. Their premises all stay in train."""
    chosen = facts[facts["relation"].str.startswith(CONCLUSIONS)][: 2 * held_out]
    return {"train": facts.drop(chosen.index), "valid": chosen[::2], "test": chosen[1::2]}


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--entities", default=1_000_000, show_default=True)
@click.option("--triples", default=5_000_000, show_default=True)
@click.option("--relations", default=40, show_default=True)
@click.option("--hub-edges", default=0, help="Further facts, all with one tail.")
@click.option("--held-out", default=2_000, show_default=True, help="Triples in valid, and in test.")
@click.option("--seed", default=0)
def main(folder, held_out, **graph):
    """Writes train.tsv, valid.tsv and test.tsv into FOLDER."""
    folder.mkdir(parents=True)
    for split, facts in planted_splits(planted_graph(**graph), held_out).items():
        facts.to_csv(folder / f"{split}.tsv", sep="\t", index=False)


if __name__ == "__main__":
    main()
