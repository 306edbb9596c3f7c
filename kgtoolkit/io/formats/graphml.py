"""GraphML, and networkx graphs in memory."""

from io import BytesIO
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError

import pandas as pd

from kgtoolkit.errors import KGError
from kgtoolkit.graph.conversion import networkx_to_frame
from kgtoolkit.io import headers
from kgtoolkit.io.table import Table

if TYPE_CHECKING:
    import networkx as nx


def read(content: bytes, encoding: str | None) -> list[Table]:
    import networkx as nx

    try:
        graph = nx.read_graphml(BytesIO(content), force_multigraph=True)
    except (ParseError, nx.NetworkXError, ValueError, LookupError) as error:
        raise KGError(f"it is not valid GraphML ({error}).") from error
    # The keys are edge ids. They are relations only where they repeat, as in a multigraph that networkx wrote.
    keys = [key for *_, key in graph.edges(keys=True)]
    return [from_networkx(graph, "GraphML", keys_are_relations=len(set(keys)) < len(keys))]


def from_networkx(graph: "nx.Graph", note: str, keys_are_relations: bool = True) -> Table:
    table = Table.from_frame(networkx_to_frame(graph, keys_are_relations), note)
    table.unit = "edge"
    if not graph.is_directed():
        table.notes.append("undirected, so each edge is a fact both ways")
    attributes = pd.DataFrame([data for _, data in graph.nodes(data=True)], dtype=object)
    found = headers.node_columns(["id", *map(str, attributes.columns)])
    if described := {role: attributes.iloc[:, column - 1] for role, column in found.items() if role != "id"}:
        table.nodes = pd.DataFrame({"id": list(map(str, graph)), **described}).astype("string")
    return table
