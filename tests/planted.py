"""Generated graphs whose rules are known."""

from itertools import product

import numpy as np
import pandas as pd

from kgtoolkit.graph import COLUMNS, Dataset, KnowledgeGraph, Vocabulary


def family_facts(families=40, seed=0, prefix=""):
    """Couples with children, in towns that say nothing about kinship. A mother's husband is the father."""
    rng, facts = np.random.default_rng(seed), []
    for number in range(families):
        mother, father = f"{prefix}mother{number}", f"{prefix}father{number}"
        children = [f"{prefix}child{number}-{index}" for index in range(rng.integers(2, 5))]
        facts.append((mother, "husband", father))
        for child in children:
            facts += [(child, "mother", mother), (child, "father", father)]
        facts += [(person, "lives_in", f"{prefix}town{rng.integers(8)}") for person in (mother, father, *children)]
    return pd.DataFrame(facts, columns=COLUMNS)


def family_splits(families=40, seed=0, prefix=""):
    """The first child of every other family has no `father` fact in train."""
    facts = family_facts(families, seed, prefix)
    held_out = facts[(facts["relation"] == "father") & facts["head"].str.endswith("-0")].iloc[::2]
    return {"train": facts.drop(held_out.index), "valid": held_out.iloc[::2], "test": held_out.iloc[1::2]}


def family(families=40, seed=0):
    return Dataset.from_frames(family_splits(families, seed), name="family")


def inductive_family(families=40, seed=0):
    """With an inference graph of other people."""
    return Dataset.from_frames(family_splits(families, seed), family_splits(families, seed + 1, "new-"), name="family")


def random_graph(seed, entities=12, relations=3, facts=40):
    """With loops and parallel edges."""
    triples = np.random.default_rng(seed).integers([entities, relations, entities], size=(facts, 3))
    names = (
        Vocabulary.of(kind, [f"{kind}{n}" for n in range(size)])
        for kind, size in (("entity", entities), ("relation", relations))
    )
    return KnowledgeGraph(*names, triples)


def dense_market(groups=5, size=7, seed=0):
    """Few entities with many facts each: within a group, every person, product and shop is linked to the others."""
    links = ("person", "buys", "product"), ("product", "sold_in", "shop"), ("person", "visits", "shop")
    members = product(links, range(groups), range(size), range(size))
    rows = [(f"{head}{group}-{a}", link, f"{tail}{group}-{b}") for (head, link, tail), group, a, b in members]
    facts = pd.DataFrame(rows, columns=COLUMNS).sample(frac=1, random_state=seed)
    return Dataset.from_frames({"train": facts[60:], "valid": facts[:30], "test": facts[30:60]}, name="market")
