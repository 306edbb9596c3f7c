"""Runs an edge UDF on a DGL graph, on any device."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeAlias

import torch

from kgtoolkit.graph.dgl_import import DGLGraph

Fields: TypeAlias = dict[str, torch.Tensor]
EdgeBatch: TypeAlias = Any  # DGL's, with `src`, `dst` and `data`
EdgeFunction: TypeAlias = Callable[[EdgeBatch], Fields]


def rows_at(table: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    """`index` may stay on the CPU with its graph, wherever the table is."""
    return table.index_select(0, index.to(table.device))


def apply_edges(graph: DGLGraph, function: EdgeFunction, nodes: Fields, edges: Fields) -> Fields:
    """What `function` gives for every edge, from node fields and edge fields. A block's destinations come first."""
    device = next(iter(nodes.values())).device
    if device == graph.device and graph.num_edges():
        return _through_dgl(graph, function, nodes, edges)
    return over_gathered(graph, function, nodes, edges)


def _through_dgl(graph: DGLGraph, function: EdgeFunction, nodes: Fields, edges: Fields) -> Fields:
    results: Fields = {}

    def recorded(batch: EdgeBatch) -> Fields:
        results.update(function(batch))
        return results

    with graph.local_scope():
        graph.srcdata.update(nodes)
        if graph.is_block:
            graph.dstdata.update({name: field[: graph.num_dst_nodes()] for name, field in nodes.items()})
        graph.edata.update(edges)
        graph.apply_edges(recorded)
    return results


def over_gathered(graph: DGLGraph, function: EdgeFunction, nodes: Fields, edges: Fields) -> Fields:
    """The same without DGL's runtime, whose PyPI builds refuse tensors on a GPU."""
    source, destination = ({name: rows_at(field, ends) for name, field in nodes.items()} for ends in graph.edges())
    return function(SimpleNamespace(src=source, dst=destination, data=edges))


def sum_by_destination(graph: DGLGraph, messages: torch.Tensor) -> torch.Tensor:
    destination = graph.edges()[1].to(messages.device)
    return messages.new_zeros(graph.num_dst_nodes(), *messages.shape[1:]).index_add(0, destination, messages)


def has_own_message(layer: torch.nn.Module, base: type) -> bool:
    """Whether `layer` replaces the UDF of `base`, in which case no fused kernel may stand in for it."""
    return getattr(layer.message, "__func__", None) is not vars(base)["message"]


def check_relations(relation: torch.Tensor, rows: int) -> None:
    """Kernels do not check their indexes, and DGL accepts any."""
    if len(relation) and not 0 <= relation.min() <= relation.max() < rows:
        raise ValueError(f"The graph's relation ids must be from 0 to {rows - 1}.")
