"""Negatives, subgraphs with distance labels, and relation paths."""

from kgtoolkit.sampling.subgraphs import SubgraphSampler, subgraph_facts

__all__ = ["SubgraphSampler", "subgraph_facts"]
