"""To and from networkx and DGL. Both are imported on use: most commands need neither."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kgtoolkit.errors import KGError
from kgtoolkit.graph.dgl_import import DGLGraph, import_dgl
from kgtoolkit.graph.triples import COLUMNS, Ids, group_offsets
from kgtoolkit.graph.vocabulary import Vocabulary

if TYPE_CHECKING:
    import networkx as nx

DEFAULT_RELATION = "related_to"
_RELATION_ATTRIBUTES = ("relation", "predicate", "label", "type", "labele", "relationship", "edge_type", "kind")


def frame_to_networkx(frame: pd.DataFrame) -> "nx.MultiDiGraph":
    import networkx as nx

    graph = nx.MultiDiGraph()
    for row in frame.to_dict("records"):
        head, tail = row.pop("head"), row.pop("tail")
        graph.add_edge(head, tail, key=row["relation"], **row)
    return graph


def networkx_to_frame(graph: "nx.Graph", keys_are_relations: bool = True) -> pd.DataFrame:
    """A fact for each edge, and both ways for an undirected one.

    The relation is the first usual attribute that the edges have, else a multigraph's text keys.
    """
    directed = graph if graph.is_directed() else graph.to_directed(as_view=True)
    edges = list(directed.edges(data=True))
    attributes = {str(key).casefold(): key for *_, data in edges for key in data}
    attribute = next((attributes[name] for name in _RELATION_ATTRIBUTES if name in attributes), None)
    keys = [key for *_, key in directed.edges(keys=True)] if graph.is_multigraph() and keys_are_relations else []
    if attribute is not None:
        relations = [data.get(attribute) for *_, data in edges]
    elif keys and all(isinstance(key, str) for key in keys):
        relations = keys
    else:
        relations = [DEFAULT_RELATION] * len(edges)
    rows = []
    for (head, tail, _), relation in zip(edges, relations, strict=True):
        if relation is None:
            raise KGError(f"The edge from {head!r} to {tail!r} has no {attribute!r} attribute, though others do.")
        rows.append((str(head), str(relation), str(tail)))
    return pd.DataFrame(rows, columns=COLUMNS, dtype="string")


def flat_graph(triples: Ids, num_entities: int) -> DGLGraph:
    """A homogeneous DGL graph with an edge from head to tail for each row, and its id in `edata["relation"]`."""
    import torch

    head, relation, tail = torch.tensor(np.ascontiguousarray(triples.T))
    graph = import_dgl().graph((head, tail), num_nodes=num_entities)
    graph.edata["relation"] = relation
    return graph


def heterograph(extended: Ids, entities: Vocabulary, relations: Vocabulary) -> DGLGraph:
    """Edge types are `fact:NAME`, `inverse:NAME` and `self`, so no relation's name can collide with another's."""
    import torch

    types = [f"{direction}:{name}" for direction in ("fact", "inverse") for name in relations.names] + ["self"]
    by_relation = extended[np.argsort(extended[:, 1], kind="stable")]
    parts = torch.tensor(by_relation).tensor_split(group_offsets(extended[:, 1], len(types))[1:-1].tolist())
    edges = {("entity", name, "entity"): part.T.contiguous() for name, part in zip(types, parts, strict=True)}
    graph = import_dgl().heterograph(
        {key: (part[0], part[2]) for key, part in edges.items()}, {"entity": len(entities)}
    )
    for key, part in edges.items():
        graph.edges[key].data["relation"] = part[1]
    graph.entity_names = entities.names.tolist()
    return graph


def dgl_to_frame(graph: DGLGraph) -> pd.DataFrame:
    """The facts of a graph from `to_dgl`, of any heterograph, or of a flat graph with relation ids as edge data."""
    is_extended = "self" in graph.etypes and all(
        name == "self" or name.startswith(("fact:", "inverse:")) for name in graph.etypes
    )

    def names(node_type: str, nodes: np.ndarray) -> np.ndarray:
        if len(getattr(graph, "entity_names", ())) == graph.num_nodes():
            return np.asarray(graph.entity_names, dtype=object)[nodes]
        return np.char.add(f"{node_type}:" if len(graph.ntypes) > 1 else "", nodes.astype(str))

    parts = []
    for key in graph.canonical_etypes:
        head_type, relation, tail_type = key
        if is_extended:
            if not relation.startswith("fact:"):
                continue
            relation = relation.removeprefix("fact:")
        elif relation == "_E":
            stored = [name for name in ("relation", "etype", "_TYPE") if name in graph.edata]
            relation = graph.edata[stored[0]].numpy().astype(str) if stored else DEFAULT_RELATION
        head, tail = (nodes.numpy() for nodes in graph.edges(etype=key))
        parts.append(
            pd.DataFrame({"head": names(head_type, head), "relation": relation, "tail": names(tail_type, tail)})
        )
    return pd.concat(parts, ignore_index=True).astype("string")
