"""Models that score a triple from the structure around it alone, and so know nothing about any one entity."""

from abc import abstractmethod
from inspect import signature
from itertools import chain, islice
from typing import Any, Literal, Self

import numpy as np
import torch

from kgtoolkit.errors import KGError
from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.graph.triples import as_stored
from kgtoolkit.models.base import Evidence, Model, Scorer
from kgtoolkit.models.settings import Count, Depth, Fraction, Natural, Positive, Settings, Size, Weight
from kgtoolkit.sampling.paths import connecting_paths
from kgtoolkit.sampling.subgraphs import SubgraphKind, SubgraphSampler, subgraph_facts

_SUBGRAPHS_AT_ONCE = 256
_NODES_AT_ONCE = 2**17
_PATHS_WEIGHED = 1000


class SubgraphSettings(Settings, frozen=True, kw_only=True):
    """What the sampler and the objective read. The defaults are GraIL's."""

    epochs: Count = 30
    batch_size: Count = 16
    lr: Positive = 0.01
    patience: Count = 8
    valid_triples: Count = 200
    loss: Literal["hinge", "logistic"] = "hinge"
    margin: Weight = 10.0
    negatives: Size = 1
    near_negatives: Fraction = 0.0
    hide_facts: bool = False
    thinning: Fraction = 0.0
    dim: Size = 32
    subgraph: SubgraphKind = "enclosing"
    hops: Depth = 3
    max_nodes: Natural = 64
    max_neighbours: Natural = 12
    max_searched: Natural = 5_000


class SubgraphModel(Model):
    """A subclass gives `score_subgraphs`, and gets extraction, training and explanations. A limit of 0 is no limit."""

    handles_new_entities = True
    label_table: torch.Tensor  # a row for each pair of distances

    def __init__(
        self,
        num_relations: int,
        subgraph: SubgraphKind = "enclosing",
        hops: int = 3,
        max_nodes: int = 64,
        max_neighbours: int = 12,
        max_searched: int = 5_000,
    ) -> None:
        super().__init__()
        self.num_relations, self.label_dim = num_relations, 2 * (hops + 2)
        self.sampler = SubgraphSampler(
            hops,
            subgraph,
            max_nodes=max_nodes or None,
            max_neighbours=max_neighbours or None,
            max_searched=max_searched or None,
            target_edge=True,
        )
        distances = torch.eye(hops + 2)
        labels = torch.cat([distances.repeat_interleave(hops + 2, 0), distances.repeat(hops + 2, 1)], 1)
        self.register_buffer("label_table", labels, persistent=False)

    @classmethod
    def create(cls, num_entities: int, num_relations: int, settings: Settings, **parts: Any) -> Self:
        """A subclass's constructor gets the sampler's settings too, which it may take and pass on as `**limits`."""
        named = signature(cls).parameters.keys() | signature(SubgraphModel).parameters.keys()
        return cls(
            num_relations, **{name: value for name, value in (settings.to_dict() | parts).items() if name in named}
        )

    @abstractmethod
    def score_subgraphs(self, batch: DGLGraph, targets: torch.Tensor) -> torch.Tensor:
        """B subgraphs of `SubgraphSampler`, each with its triple as its first edge, and their B relations -> (B,)"""

    def label_rows(self, batch: DGLGraph) -> torch.Tensor:
        """Each node's row of `label_table`."""
        to_head, to_tail = batch.ndata["distances"].unbind(1)
        return to_tail.add(to_head, alpha=self.sampler.hops + 2).to(self.label_table.device)

    def labels(self, batch: DGLGraph) -> torch.Tensor:
        """(nodes, label_dim): the distances to the head and to the tail, one-hot."""
        return self.label_table.index_select(0, self.label_rows(batch))

    def forward(self, graph: KnowledgeGraph, triples: Ids, hidden: Ids | None = None) -> torch.Tensor:
        """The scores of triples over directed relations, each without its `hidden` fact."""
        self._check_relations(graph)
        batch = self.sampler(graph, triples, hidden)
        targets = torch.from_numpy(triples[:, 1] % self.num_relations).to(self.label_table.device)
        return self.score_subgraphs(batch, targets)

    def _check_relations(self, graph: KnowledgeGraph) -> None:
        if graph.num_relations != self.num_relations:
            raise KGError(
                f"The graph has {graph.num_relations} relations, and the model was trained on {self.num_relations}."
                " Entities may be new, but the relations must be those of training."
            )

    def bind(self, graph: KnowledgeGraph) -> "SubgraphScorer":
        return SubgraphScorer(self.eval(), graph)


class SubgraphScorer(Scorer):
    """`score_all` is `score` on each candidate in turn, and the sampler shares the search around the query's entity."""

    weight_meaning = "how far the score falls, on average, when one of the path's facts is taken out of the graph"
    costly = True

    def __init__(self, model: SubgraphModel, graph: KnowledgeGraph) -> None:
        self.model, self.graph = model, graph

    @torch.no_grad()
    def score(self, triples: Ids, hidden: Ids | None = None) -> np.ndarray:
        scores = np.empty(len(triples), np.float32)
        at_once = int(np.clip(_NODES_AT_ONCE // self.model.sampler.most_nodes(self.graph), 1, _SUBGRAPHS_AT_ONCE))
        for start in range(0, len(triples), at_once):
            rows = slice(start, start + at_once)
            scores[rows] = self.model(self.graph, triples[rows], None if hidden is None else hidden[rows]).cpu().numpy()
        return scores

    @property
    def queries_at_once(self) -> int:
        """Few, so that progress is shown often."""
        return max(1, 64 * _SUBGRAPHS_AT_ONCE // self.graph.num_entities)

    def score_without(self, triple: Ids, facts: Ids) -> float:
        return float(SubgraphScorer(self.model, self.graph.without(facts)).score(triple[None])[0])

    def evidence(self, triple: Ids, top: int) -> list[Evidence]:
        """A mean over facts, since taking a whole path out would favour long ones that share facts with better ones."""
        paths = self._shortest_paths(triple, max(top, _PATHS_WEIGHED))
        if not paths:
            return []
        facts, fact_of = np.unique(
            as_stored(np.concatenate(paths), self.graph.num_relations), axis=0, return_inverse=True
        )
        falls = self.score(triple[None]) - self.score(np.tile(triple, (len(facts), 1)), facts)
        lengths = np.array([len(path) for path in paths])
        weights = np.add.reduceat(falls[fact_of.ravel()], lengths.cumsum() - lengths) / lengths
        return [Evidence(paths[index], float(weights[index])) for index in np.argsort(-weights, kind="stable")[:top]]

    def _shortest_paths(self, triple: Ids, count: int) -> list[Ids]:
        """The first `count` paths between the triple's ends within its subgraph, by length."""
        subgraph = self.graph.with_triples(subgraph_facts(self.model.sampler(self.graph, triple[None])))
        for length in range(2, 2 * self.model.sampler.hops + 1):
            paths = list(islice(chain.from_iterable(connecting_paths(subgraph, triple, length)), count))
            if len(paths) == count:
                break
        return paths
