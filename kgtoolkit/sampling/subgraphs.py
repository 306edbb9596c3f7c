"""Enclosing, directed and neighbour-enhanced subgraphs, with double-distance labels."""

from typing import Literal, TypeAlias, get_args
from weakref import WeakKeyDictionary

import numpy as np
import torch

from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.graph import Ids, KnowledgeGraph
from kgtoolkit.graph.conversion import flat_graph
from kgtoolkit.graph.dgl_import import DGLGraph
from kgtoolkit.graph.triples import as_stored
from kgtoolkit.kernels.subgraph_extraction import (
    MOST_HOPS,
    NO_FACT,
    UNLIMITED,
    Limits,
    SearchIndex,
    extract,
    search_index,
)
from kgtoolkit.kernels.threads import in_threads

SubgraphKind: TypeAlias = Literal["enclosing", "directed", "neighbour-enhanced"]

_TRIPLES_WORTH_A_THREAD = 128
_INDEXES: WeakKeyDictionary[KnowledgeGraph, SearchIndex] = WeakKeyDictionary()


class SubgraphSampler:
    """Extracts the subgraph around each triple, as GraIL and MINES reason over it.

    A triple's subgraph does not depend on whether the graph holds the triple, nor on the rest of the batch.
    None lifts a limit.

    Args:
        hops: the k of the papers.
        kind: "enclosing" holds the nodes within k hops of both targets, each distance measured without the other
            target, and the facts among them. "neighbour-enhanced" adds the nodes within k hops of one target,
            and the facts on any node's shortest paths to a target. "directed" is "enclosing" with the distances
            measured from the head along the facts and to the tail along them. Where that leaves only the targets,
            it is "enclosing".
        max_nodes: how many nodes the targets and the paths between them may take. Short paths come first, and
            among them those through entities with few facts.
        max_neighbours: how many more nodes each target may bring to a neighbour-enhanced subgraph. Near ones come
            first, spread over the target's relations.
        max_searched: how many edges a search may read beyond its target's own. It goes round a hub that has more.
        target_edge: whether each subgraph gets its triple, true or false, as its first edge.

    Returns, when called, a batched DGL graph whose subgraphs start with their head, then their tail:
        ndata["entity"]: the id in the whole graph.
        ndata["distances"]: (nodes, 2), to the head and to the tail; k + 1 is far. The head has (0, 1), the tail
            (1, 0), and a head that is its own tail (0, 0).
        edata["relation"], edata["target_relation"]: of the fact, and of the triple whose subgraph it is in.

    Example:
        >>> batch = SubgraphSampler(hops=2, kind="enclosing")(data.graph, data.valid[:16])
        >>> first = dgl.unbatch(batch)[0]
    """

    def __init__(
        self,
        hops: int = 3,
        kind: SubgraphKind = "neighbour-enhanced",
        *,
        max_nodes: int | None = 16,
        max_neighbours: int | None = 12,
        max_searched: int | None = 5_000,
        target_edge: bool = False,
    ) -> None:
        if kind not in get_args(SubgraphKind):
            raise unknown_name("subgraph", kind, get_args(SubgraphKind))
        if not 1 <= hops <= MOST_HOPS:
            raise KGError(f"A subgraph takes from 1 to {MOST_HOPS} hops, not {hops}.")
        budgets = max_nodes, max_neighbours if kind == "neighbour-enhanced" else 0, max_searched
        self._limits = Limits(
            int(hops), *(UNLIMITED if most is None else min(int(most), UNLIMITED) for most in budgets)
        )
        if min(self._limits) < 0:
            raise KGError("A subgraph's limits cannot be negative. None lifts one.")
        self.hops, self.target_edge, self._directed = hops, bool(target_edge), kind == "directed"

    def __call__(self, graph: KnowledgeGraph, triples: Ids, hidden: Ids | None = None) -> DGLGraph:
        """The subgraphs of `triples`, which may be over directed relations: (t, r⁻¹, h) stands for (h, r, t).

        `hidden` has a fact for each triple, whose subgraph is then the one of the graph without that fact.
        """
        triples = _checked(triples, graph)
        if hidden is None:
            hidden = np.tile(NO_FACT, (len(triples), 1))
        elif len(hidden := _checked(hidden, graph)) == len(triples):
            hidden = np.where(graph.answers.contains(hidden)[:, None], hidden, NO_FACT)
        else:
            raise KGError("Expected one fact to hide for each triple.")
        nodes, edges, sizes = self._extract(graph, triples, hidden)
        batch = flat_graph(edges, len(nodes))
        batch.ndata["entity"], batch.ndata["distances"] = torch.tensor(nodes[:, 0]), torch.tensor(nodes[:, 1:])
        batch.edata["target_relation"] = torch.from_numpy(triples[:, 1].repeat(sizes[:, 1]))
        batch.set_batch_num_nodes(torch.tensor(sizes[:, 0]))
        batch.set_batch_num_edges(torch.tensor(sizes[:, 1]))
        return batch

    def most_nodes(self, graph: KnowledgeGraph) -> int:
        """How large one subgraph can get."""
        return max(1, min(graph.num_entities, max(2, self._limits.nodes) + 2 * self._limits.neighbours))

    def _extract(self, graph: KnowledgeGraph, triples: Ids, hidden: Ids) -> tuple[Ids, Ids, Ids]:
        if graph not in _INDEXES:
            _INDEXES[graph] = search_index(graph.adjacency, graph.num_relations)
        index = _INDEXES[graph]

        def extract_part(part: tuple[Ids, Ids]) -> tuple[Ids, Ids, Ids]:
            return extract(index, self._limits, *map(np.ascontiguousarray, part), self.target_edge, self._directed)

        threads = min(torch.get_num_threads(), len(triples) // _TRIPLES_WORTH_A_THREAD)
        if threads < 2:
            return extract_part((triples, hidden))
        parts = list(zip(np.array_split(triples, threads), np.array_split(hidden, threads), strict=True))
        nodes, edges, sizes = zip(*in_threads(extract_part, parts), strict=True)
        for part, first_node in zip(edges[1:], np.cumsum([len(part) for part in nodes]), strict=False):
            part[:, ::2] += first_node
        return np.concatenate(nodes), np.concatenate(edges), np.concatenate(sizes)


def _checked(triples: Ids, graph: KnowledgeGraph) -> Ids:
    """The triples as stored. The kernel does not check its indexes."""
    triples = np.asarray(triples, np.int64)
    if triples.ndim != 2 or triples.shape[1] != 3:
        raise KGError(f"Expected rows of (head, relation, tail) ids, not an array of shape {triples.shape}.")
    if ((triples < 0) | (triples >= (graph.num_entities, 2 * graph.num_relations, graph.num_entities))).any():
        raise KGError(f"The triples name an entity or a relation that {graph!r} lacks.")
    return as_stored(triples, graph.num_relations)


def target_nodes(batch: DGLGraph) -> tuple[torch.Tensor, torch.Tensor]:
    """The node of each sampled subgraph's head, and that of its tail."""
    sizes = batch.batch_num_nodes()
    head = sizes.cumsum(0) - sizes
    return head, head + batch.ndata["distances"][head, 1]  # the next node, unless the head is the tail


def subgraph_facts(batch: DGLGraph) -> Ids:
    """The edges of sampled subgraphs, as triples of the whole graph."""
    head, tail = (batch.ndata["entity"][ends] for ends in batch.edges())
    return torch.stack([head, batch.edata["relation"], tail], 1).numpy()
