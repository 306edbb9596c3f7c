"""MINES, and GraIL, which it extends: a triple is scored from the structure around it alone."""

from typing import Annotated, Literal, TypeAlias

import numpy as np
import torch
from msgspec import Meta
from torch import nn
from torch.nn import functional

from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.graph.dgl_import import DGLGraph, import_dgl
from kgtoolkit.graph.triples import as_stored
from kgtoolkit.models.base import Evidence, Model, Scorer
from kgtoolkit.models.settings import Count, Depth, Fraction, Natural, Positive, Settings, Size, Weight
from kgtoolkit.nn import GatedRelationalConv, SubgraphReadout, UndirectedConv
from kgtoolkit.sampling.paths import connecting_paths
from kgtoolkit.sampling.subgraphs import SubgraphKind, SubgraphSampler, subgraph_facts

Pattern: TypeAlias = Annotated[str, Meta(pattern=r"^(Bi-)?[RG]{1,16}$")]

_SUBGRAPHS_AT_ONCE = 256
_PATHS_WEIGHED = 128


class MINESSettings(Settings, frozen=True, kw_only=True):
    epochs: Count = 20
    batch_size: Count = 64
    lr: Positive = 0.01
    patience: Count = 8
    valid_triples: Count = 200
    loss: Literal["hinge", "logistic"] = "hinge"
    margin: Weight = 10.0
    negatives: Size = 1
    hide_facts: bool = True
    pattern: Pattern = "RGR"
    dim: Size = 32
    bases: Size = 4
    edge_dropout: Fraction = 0.0
    readout_dim: Natural = 0
    subgraph: SubgraphKind = "neighbour-enhanced"
    hops: Depth = 3
    max_nodes: Natural = 32
    max_neighbours: Natural = 16
    max_searched: Natural = 10_000
    fused: bool = True


class GraILSettings(MINESSettings, frozen=True, kw_only=True):
    batch_size: Count = 16
    weight_decay: Weight = 5e-4
    pattern: Pattern = "RRR"
    edge_dropout: Fraction = 0.5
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
        edge_dropout: float = 0.0,
        readout_dim: int = 0,
        subgraph: SubgraphKind = "neighbour-enhanced",
        hops: int = 3,
        max_nodes: int = 32,
        max_neighbours: int = 16,
        max_searched: int = 10_000,
        fused: bool = True,
    ) -> None:
        super().__init__()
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
        self.gate_relations = nn.Parameter(torch.randn(edge_types, dim))
        self.target_relations = nn.Embedding(num_relations, dim)
        self.readout = SubgraphReadout(len(self.layers) * dim, dim, readout_dim)

    def forward(self, graph: KnowledgeGraph, triples: Ids, hidden: Ids | None = None) -> torch.Tensor:
        """The scores of triples over directed relations, each without its `hidden` fact."""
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
        return self.readout(batch, states[1:], self.target_relations(targets))

    def _with_inverses(self, batch: DGLGraph) -> DGLGraph:
        (head, tail), relation = batch.edges(), batch.edata["relation"]
        both = import_dgl().graph((torch.cat([head, tail]), torch.cat([tail, head])), num_nodes=batch.num_nodes())
        both.edata["relation"] = torch.cat([relation, relation + self.num_relations])
        both.edata["target_relation"] = batch.edata["target_relation"].repeat(2)
        return both

    def bind(self, graph: KnowledgeGraph) -> "SubgraphScorer":
        return SubgraphScorer(self.eval(), graph)


class GraIL(MINES):
    """MINES with relational layers alone, over enclosing subgraphs. `create` gives it those settings."""

    settings_type = GraILSettings


class SubgraphScorer(Scorer):
    """`score_all` is `score` on each candidate in turn, and the sampler shares the search around the query's entity."""

    weight_meaning = "how far the score falls when the path's facts are taken out of the triple's subgraph"
    costly = True

    def __init__(self, model: MINES, graph: KnowledgeGraph) -> None:
        self.model, self.graph = model, graph

    def score(self, triples: Ids) -> np.ndarray:
        return self._score_over(self.graph, triples)

    @torch.no_grad()
    def _score_over(self, graph: KnowledgeGraph, triples: Ids) -> np.ndarray:
        scores = np.empty(len(triples), np.float32)
        for start in range(0, len(triples), _SUBGRAPHS_AT_ONCE):
            rows = slice(start, start + _SUBGRAPHS_AT_ONCE)
            scores[rows] = self.model(graph, triples[rows]).cpu().numpy()
        return scores

    @property
    def queries_at_once(self) -> int:
        """Few, so that progress is shown often."""
        return max(1, 64 * _SUBGRAPHS_AT_ONCE // self.graph.num_entities)

    def score_without(self, triple: Ids, facts: Ids) -> float:
        return float(self._score_over(self.graph.without(facts), triple[None])[0])

    def evidence(self, triple: Ids, top: int) -> list[Evidence]:
        """Weighs the subgraph's shortest paths. Nothing from outside the subgraph makes up for a path taken out."""
        subgraph = self.graph.with_triples(subgraph_facts(self.model.sampler(self.graph, triple[None]))[1:])
        paths: list[Ids] = []
        for length in range(3, 2 * self.model.sampler.hops + 2):
            paths = [path for group in connecting_paths(subgraph, triple, length) for path in group[:_PATHS_WEIGHED]]
            if len(paths) >= top:
                break
        within = SubgraphScorer(self.model, subgraph)
        whole = float(within.score(triple[None])[0])
        found = [
            Evidence(path, whole - within.score_without(triple, as_stored(path, self.graph.num_relations)))
            for path in paths[: max(top, _PATHS_WEIGHED)]
        ]
        return sorted(found, key=lambda path: -path.weight)[:top]
