"""The edges along which an encoder's layers send messages: all of them, a chunk of them, or a sample."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import torch

from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.graph.conversion import flat_graph
from kgtoolkit.graph.dgl_import import DGLGraph, import_dgl
from kgtoolkit.kernels.composition_attention import SELF_LOOP

Scaling: TypeAlias = Literal["paper", "authors", "mean"]


def directions(relation: torch.Tensor, num_relations: int) -> torch.Tensor:
    return (relation // max(num_relations, 1)).clamp(max=SELF_LOOP)


def degree_scale(
    scaling: Scaling, source: torch.Tensor, destination: torch.Tensor, direction: torch.Tensor, num_nodes: int
) -> torch.Tensor:
    """Each edge's normalisation.

    "paper" is 1 / sqrt(d_s d_t), and "mean" is 1 / d_t. "authors" follows the code of CompGCN and HoGRN: degrees count
    what a node receives in the edge's direction, and the three directions are averaged.
    """
    if scaling == "authors":
        source, destination = 3 * source + direction, 3 * destination + direction
        received = torch.bincount(destination, minlength=3 * num_nodes)
        product = (received[source] * received[destination]).float()
        return torch.where(product > 0, product.rsqrt() / 3, 0)
    sent, received = (torch.bincount(ends, minlength=num_nodes) for ends in (source, destination))
    return (1 / received[destination]) if scaling == "mean" else (sent[source] * received[destination]).float().rsqrt()


@contextmanager
def _seeded_dgl(seed: int) -> Iterator[None]:
    """On one thread: each of DGL's has a generator of its own, and those that OpenMP starts anew are not seeded."""
    utils = import_dgl().utils
    threads = utils.get_num_threads()
    utils.set_num_threads(1)
    try:
        import_dgl().seed(seed)
        yield
    finally:
        utils.set_num_threads(threads)


@dataclass(frozen=True)
class Block:
    """One layer's edges and their normalisation. `nodes` are the entities that it reads; it updates the first ones."""

    graph: DGLGraph
    scale: torch.Tensor
    nodes: Ids


class MessageGraph:
    """Facts, then their inverses, then self-loops. Under the authors' scaling, a fact's head is what receives.

    `hidden` facts, given as rows of the graph's triples, send nothing. Degrees still count them.
    """

    def __init__(self, graph: KnowledgeGraph, scaling: Scaling) -> None:
        triples, self.num_facts = graph.extended_triples(), len(graph)
        self.flat = flat_graph(triples[:, ::-1] if scaling == "authors" else triples, graph.num_entities)
        source, destination = self.flat.edges()
        self.source, self.destination = source.numpy(), destination.numpy()
        direction = directions(self.flat.edata["relation"], graph.num_relations)
        self.scale = degree_scale(scaling, source, destination, direction, graph.num_entities)
        self.degrees = graph.degrees + 1

    @classmethod
    def of(cls, graph: KnowledgeGraph, scaling: Scaling) -> "MessageGraph":
        known = _BUILT.setdefault(graph, {})
        if scaling not in known:
            known[scaling] = cls(graph, scaling)
        return known[scaling]

    def _edges_of(self, facts: Ids) -> Ids:
        return np.concatenate([facts, facts + self.num_facts])

    def _visible(self, edges: Ids, hidden: Ids) -> Ids:
        return edges[~pd.Index(edges).isin(self._edges_of(hidden))] if len(hidden) else edges

    def _edges_into(self, entities: Ids) -> Ids:
        return self.flat.in_edges(torch.from_numpy(entities), form="eid").numpy()

    def scale_without(self, hidden: Ids) -> torch.Tensor:
        return self.scale.index_fill(0, torch.from_numpy(self._edges_of(hidden)), 0) if len(hidden) else self.scale

    def chunks(self, edges_at_once: int, hidden: Ids) -> Iterator[Block]:
        """Every edge, by consecutive runs of receiving entities."""
        cuts = np.flatnonzero(np.diff(self.degrees.cumsum() // edges_at_once)) + 1
        for start, stop in pairwise([0, *cuts, len(self.degrees)]):
            edges = self._visible(self._edges_into(receivers := np.arange(start, stop)), hidden)
            yield self._block(receivers, edges, self.scale[edges])

    def sample(self, entities: Ids, layers: int, fanout: int, hidden: Ids, rng: np.random.Generator) -> list[Block]:
        """A block for each layer, the last of which updates `entities`.

        An entity keeps its self-loop and at most `fanout` other edges, scaled up so that their sum is unbiased.
        """
        dgl, blocks = import_dgl(), []
        with _seeded_dgl(int(rng.integers(2**31))):
            for _ in range(layers):
                drawn = dgl.sampling.sample_neighbors(self.flat, torch.tensor(entities), fanout)
                edges = drawn.edata[dgl.EID].numpy()
                edges = self._visible(edges[edges < 2 * self.num_facts], hidden)
                stands_for = np.maximum(self.degrees[self.destination[edges]] / fanout, 1, dtype=np.float32)
                edges = np.concatenate([edges, 2 * self.num_facts + entities])
                scale = self.scale[edges]
                scale[: len(stands_for)] *= torch.from_numpy(stands_for)
                blocks.append(self._block(entities, edges, scale))
                entities = blocks[-1].nodes
        return blocks[::-1]

    def around(self, entities: Ids, layers: int, hidden: Ids, most_edges: int) -> list[Block] | None:
        """The same with every edge. None if a block would have more than `most_edges`."""
        blocks = []
        for _ in range(layers):
            if self.degrees[entities].sum() > most_edges:
                return None
            edges = self._visible(self._edges_into(entities), hidden)
            blocks.append(self._block(entities, edges, self.scale[edges]))
            entities = blocks[-1].nodes
        return blocks[::-1]

    def of_edges(self, edges: Ids) -> Block:
        return self._block(np.unique(self.destination[edges]), edges, self.scale[edges])

    def _block(self, receivers: Ids, edges: Ids, scale: torch.Tensor) -> Block:
        # `dgl.to_block` numbers the nodes in an order that depends on how its threads happen to run.
        local, nodes = pd.factorize(np.concatenate([receivers, self.source[edges], self.destination[edges]]))
        ends = torch.from_numpy(local[len(receivers) :]).view(2, len(edges)).unbind()
        block = import_dgl().create_block(ends, num_src_nodes=len(nodes), num_dst_nodes=len(receivers))
        block.edata["relation"] = self.flat.edata["relation"][edges]
        return Block(block, scale, nodes)


_BUILT: WeakKeyDictionary[KnowledgeGraph, dict[Scaling, MessageGraph]] = WeakKeyDictionary()
