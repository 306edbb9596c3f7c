"""A scorer whose scores a test writes down."""

import numpy as np
import pandas as pd

from kgtoolkit.graph import KnowledgeGraph
from kgtoolkit.graph.vocabulary import Vocabulary
from kgtoolkit.models import Scorer


def numbered_graph(facts, entities, relations=1):
    names = (
        Vocabulary.of(kind).extended(pd.Series([f"{kind}{number:04}" for number in range(count)], dtype="string"))[0]
        for kind, count in (("entity", entities), ("relation", relations))
    )
    return KnowledgeGraph(*names, np.array(facts))


class TableScorer(Scorer):
    """`table` broadcasts to [head, directed relation, tail]."""

    def __init__(self, graph, table):
        shape = graph.num_entities, 2 * graph.num_relations, graph.num_entities
        self.graph, self.table = graph, np.broadcast_to(np.asarray(table, np.float32), shape)

    def score(self, triples):
        return self.table[tuple(triples.T)]

    def score_without(self, triple, facts):
        return self.table[tuple(triple)]
