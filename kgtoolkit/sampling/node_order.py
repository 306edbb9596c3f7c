"""An order of a subgraph's nodes that comes from its structure, and not from the entities' ids."""

import numpy as np
import torch

from kgtoolkit.graph.dgl_import import DGLGraph


def _scrambled(keys: np.ndarray) -> np.ndarray:
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys = (keys ^ (keys >> np.uint64(31))) * np.uint64(multiplier)
    return keys


def structural_order(batch: DGLGraph, rounds: int) -> torch.Tensor:
    """The nodes of sampled subgraphs, each one's by d_head + d_tail, then d_head, then Weisfeiler-Lehman colour.

    The head and the tail stay first. Nodes that tie look alike to `rounds` layers of message passing, so swapping
    them changes nothing.
    """
    source, destination = (ends.numpy() for ends in batch.edges())
    to_head, to_tail = batch.ndata["distances"].numpy().T
    place = (to_head + to_tail) << 8 | to_head
    sender, receiver = np.concatenate([source, destination]), np.concatenate([destination, source])
    relation = batch.edata["relation"].numpy().astype(np.uint64)
    kind, colour = _scrambled(np.concatenate([2 * relation + 1, 2 * relation + 2])), place.astype(np.uint64)
    for _ in range(rounds):
        colour = _scrambled(colour)
        np.add.at(colour, receiver, _scrambled(colour[sender] + kind))
    owner = torch.repeat_interleave(batch.batch_num_nodes()).numpy()
    by_colour = colour.argsort()
    return torch.from_numpy(by_colour[(owner << 16 | place)[by_colour].argsort(kind="stable")])
