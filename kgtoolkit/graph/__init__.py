"""Names, triples, splits and their indexes."""

from kgtoolkit.graph.answers import AnswerIndex
from kgtoolkit.graph.dataset import Dataset
from kgtoolkit.graph.knowledge_graph import Adjacency, KnowledgeGraph
from kgtoolkit.graph.triples import COLUMNS, Ids, inverse_relation, invert, self_loop_relation, with_inverses
from kgtoolkit.graph.vocabulary import Vocabulary

__all__ = [
    "COLUMNS",
    "Adjacency",
    "AnswerIndex",
    "Dataset",
    "Ids",
    "KnowledgeGraph",
    "Vocabulary",
    "inverse_relation",
    "invert",
    "self_loop_relation",
    "with_inverses",
]
