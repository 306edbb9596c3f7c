"""MINES, and GraIL, which it extends: a triple is scored from the structure around it alone."""

import re
from functools import partialmethod
from itertools import chain, islice
from typing import Literal

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from kgtoolkit.errors import KGError
from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.graph.dgl_import import DGLGraph, import_dgl
from kgtoolkit.graph.triples import as_stored
from kgtoolkit.models.base import Evidence, Model, Scorer
from kgtoolkit.models.settings import Count, Depth, Fraction, Natural, Positive, Settings, Size, Weight
from kgtoolkit.nn import GatedRelationalConv, SubgraphReadout, UndirectedConv
from kgtoolkit.sampling.paths import connecting_paths
from kgtoolkit.sampling.subgraphs import SubgraphKind, SubgraphSampler, subgraph_facts

_SUBGRAPHS_AT_ONCE = 256
_NODES_AT_ONCE = 2**17
_PATHS_WEIGHED = 1000


def _check_pattern(pattern: str) -> None:
    if not re.fullmatch("(Bi-)?[RG]{1,16}", pattern):
        raise KGError(f"A pattern has an R or a G for each of 1 to 16 layers, as in RGR or Bi-RRR, not {pattern!r}.")


class MINESSettings(Settings, frozen=True, kw_only=True):
    epochs: Count = 30
    batch_size: Count = 64
    lr: Positive = 0.007
    averaging: Fraction = 0.7
    patience: Count = 8
    valid_triples: Count = 200
    loss: Literal["hinge", "logistic"] = "hinge"
    margin: Weight = 10.0
    negatives: Size = 1
    near_negatives: Fraction = 0.1
    hide_facts: bool = True
    thinning: Fraction = 0.7
    pattern: str = "RGR"
    dim: Size = 32
    bases: Size = 4
    edge_dropout: Fraction = 0.1
    readout_dim: Natural = 64
    subgraph: SubgraphKind = "neighbour-enhanced"
    hops: Depth = 3
    max_nodes: Natural = 16
    max_neighbours: Natural = 12
    max_searched: Natural = 5_000
    fused: bool = True

    def __post_init__(self) -> None:
        _check_pattern(self.pattern)


class GraILSettings(MINESSettings, frozen=True, kw_only=True):
    batch_size: Count = 16
    lr: Positive = 0.01
    averaging: Fraction = 0.0
    near_negatives: Fraction = 0.0
    hide_facts: bool = False
    thinning: Fraction = 0.0
    weight_decay: Weight = 5e-4
    pattern: str = "RRR"
    edge_dropout: Fraction = 0.5
    readout_dim: Natural = 0
    subgraph: SubgraphKind = "enclosing"
    max_nodes: Natural = 64


class MINES(Model):
    """`pattern` has a letter for each layer: R for the relational one, G for the undirected one.

    After "Bi-", the relational layers get inverse edges too. A limit of 0 on the subgraph is no limit.
    """

    settings_type = MINESSettings
    handles_new_entities = True

    def __init__(
        self,
        num_relations: int,
        *,
        pattern: str = "RGR",
        dim: int = 32,
        bases: int = 4,
        edge_dropout: float = 0.1,
        readout_dim: int = 64,
        subgraph: SubgraphKind = "neighbour-enhanced",
        hops: int = 3,
        max_nodes: int = 16,
        max_neighbours: int = 12,
        max_searched: int = 5_000,
        fused: bool = True,
    ) -> None:
        super().__init__()
        _check_pattern(pattern)
        self.num_relations, self.inverse_edges = num_relations, pattern.startswith("Bi-")
        self.sampler = SubgraphSampler(
            hops,
            subgraph,
            max_nodes=max_nodes or None,
            max_neighbours=max_neighbours or None,
            max_searched=max_searched or None,
            target_edge=True,
        )
        edge_types, self.layers = num_relations * (1 + self.inverse_edges), nn.ModuleList()
        for letter in pattern.removeprefix("Bi-"):
            in_dim = dim if self.layers else 2 * (hops + 2)
            self.layers.append(
                GatedRelationalConv(in_dim, dim, edge_types, bases, dim, edge_dropout, fused)
                if letter == "R"
                else UndirectedConv(in_dim, dim, fused)
            )
        # Small, so that a relation with few facts stays close to what all relations share.
        self.gate_relations = nn.Parameter(0.1 * torch.randn(edge_types, dim))
        self.target_relations = nn.Parameter(0.1 * torch.randn(num_relations, dim))
        self.readout = SubgraphReadout(len(self.layers) * dim, dim, readout_dim)

    def forward(self, graph: KnowledgeGraph, triples: Ids, hidden: Ids | None = None) -> torch.Tensor:
        """The scores of triples over directed relations, each without its `hidden` fact."""
        self._check_relations(graph)
        batch = self.sampler(graph, triples, hidden)
        directed = self._with_inverses(batch) if self.inverse_edges else batch
        labels = functional.one_hot(batch.ndata["distances"], self.sampler.hops + 2)
        states = [labels.flatten(1).to(self.gate_relations)]
        for layer in self.layers:
            if isinstance(layer, UndirectedConv):
                states.append(layer(batch, states[-1]).relu_())
            else:
                states.append(layer(directed, states[-1], self.gate_relations).relu_())
        targets = torch.from_numpy(triples[:, 1] % self.num_relations).to(self.device)
        return self.readout(batch, states[1:], self.target_relations.index_select(0, targets))

    def _check_relations(self, graph: KnowledgeGraph) -> None:
        if graph.num_relations != self.num_relations:
            raise KGError(
                f"The graph has {graph.num_relations} relations, and the model was trained on {self.num_relations}."
                " Entities may be new, but the relations must be those of training."
            )

    def _with_inverses(self, batch: DGLGraph) -> DGLGraph:
        (head, tail), relation = batch.edges(), batch.edata["relation"]
        both = import_dgl().graph((torch.cat([head, tail]), torch.cat([tail, head])), num_nodes=batch.num_nodes())
        both.edata["relation"] = torch.cat([relation, relation + self.num_relations])
        both.edata["target_relation"] = batch.edata["target_relation"].repeat(2)
        return both

    def bind(self, graph: KnowledgeGraph) -> "SubgraphScorer":
        return SubgraphScorer(self.eval(), graph)


class GraIL(MINES):
    """MINES with relational layers alone, over enclosing subgraphs."""

    settings_type = GraILSettings
    __init__ = partialmethod(
        MINES.__init__, pattern="RRR", edge_dropout=0.5, readout_dim=0, subgraph="enclosing", max_nodes=64
    )


class SubgraphScorer(Scorer):
    """`score_all` is `score` on each candidate in turn, and the sampler shares the search around the query's entity."""

    weight_meaning = "how far the score falls, on average, when one of the path's facts is taken out of the graph"
    costly = True

    def __init__(self, model: MINES, graph: KnowledgeGraph) -> None:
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
