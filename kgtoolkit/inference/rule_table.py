"""Mined rules, in names."""

import numpy as np
import pandas as pd

from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.inference.explanation import rule_text
from kgtoolkit.sampling.rules import COUNTS, Rules


def rule_table(
    graph: KnowledgeGraph, rules: Rules, relations: Ids, top: int | None, least_support: int
) -> pd.DataFrame:
    """The most confident first."""
    targets = rules.coding.split(rules.keys)[0]
    support, pairs = (rules.counts[:, COUNTS.index(name)].astype(np.int64) for name in ("support", "pairs"))
    rows = np.flatnonzero(np.isin(targets, relations) & (support >= least_support))
    rows = rows[np.argsort(-rules.confidence[rows], kind="stable")][:top]
    return pd.DataFrame(
        {
            "relation": graph.relations.names.array[targets[rows]],
            "body": [rule_text(graph, rules.coding.body(key)) for key in rules.keys[rows]],
            "confidence": rules.confidence[rows],
            "support": support[rows],
            "pairs": pairs[rows],
        }
    )
