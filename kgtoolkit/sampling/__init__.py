"""Negatives, subgraphs with distance labels, and relation paths."""
