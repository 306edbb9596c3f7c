"""Reading, splitting, inspecting and writing graphs."""

from kgtoolkit.io.loading import load
from kgtoolkit.io.nodes import read_names, read_nodes
from kgtoolkit.io.triples import read_triples
from kgtoolkit.io.writing import write_table

__all__ = ["load", "read_names", "read_nodes", "read_triples", "write_table"]
