"""Reading, splitting, inspecting and writing graphs."""

from kgtoolkit.io.inspection import Inspection, inspect
from kgtoolkit.io.loading import load
from kgtoolkit.io.nodes import read_names, read_nodes
from kgtoolkit.io.split_folder import split
from kgtoolkit.io.triples import read_triples
from kgtoolkit.io.writing import write_table

__all__ = ["Inspection", "inspect", "load", "read_names", "read_nodes", "read_triples", "split", "write_table"]
