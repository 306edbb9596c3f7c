"""A scorer, with what turns its ids and scores into rows that people read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from kgtoolkit.evaluation.calibration import Calibration
from kgtoolkit.graph import AnswerIndex, Ids, KnowledgeGraph
from kgtoolkit.inference.guarded_scorer import GuardedScorer
from kgtoolkit.models import Scorer
from kgtoolkit.sampling.path_features import PathFeatures
from kgtoolkit.sampling.walks import affordable_bounds


@dataclass(frozen=True)
class Reasoner:
    """`statuses` marks a row by the first index that holds it. Only entities in `pool` are proposed."""

    scorer: Scorer
    statuses: dict[str, AnswerIndex]
    pool: Ids
    calibration: Calibration | None

    def __post_init__(self) -> None:
        if not isinstance(self.scorer, GuardedScorer):
            object.__setattr__(self, "scorer", GuardedScorer(self.scorer))

    @property
    def graph(self) -> KnowledgeGraph:
        return self.scorer.graph

    @cached_property
    def path_features(self) -> PathFeatures:
        """The model's own rules, or for one that has none, short rules mined now."""
        return self.scorer.features or PathFeatures.mined_from(self.graph, affordable_bounds(self.graph, max_length=3))

    def rows(self, triples: Ids, scores: np.ndarray, **leading: np.ndarray) -> pd.DataFrame:
        """`triples` are as stored. The frame's `attrs["probability"]` says what the probabilities are of."""
        entities, (head, relation, tail) = self.graph.entities, triples.T
        columns = {
            **leading,
            "head": entities.names.array[head],
            "relation": self.graph.relations.names.array[relation],
            "tail": entities.names.array[tail],
        }
        if entities.labels is not None:
            columns |= {"head_name": entities.readable(head), "tail_name": entities.readable(tail)}
        columns["score"] = scores.astype(float)
        if self.calibration:
            columns["probability"] = self.calibration(scores)
        held = [index.contains(triples) for index in self.statuses.values()]
        frame = pd.DataFrame(columns | {"status": np.select(held, list(self.statuses), "new")})
        if self.calibration:
            frame.attrs["probability"] = self.calibration.meaning
        return frame

    def triple(self, head: str, relation: str, tail: str) -> Ids:
        entities = self.graph.entities
        return np.array([entities.id(head), self.graph.relations.id(relation), entities.id(tail)])


def triple_ids(graph: KnowledgeGraph, frame: pd.DataFrame) -> Ids:
    """Row for row; -1 for a name that the graph lacks."""
    entities, relations = graph.entities, graph.relations
    return np.column_stack([entities.ids(frame["head"]), relations.ids(frame["relation"]), entities.ids(frame["tail"])])
