"""From whatever the user has to a `Dataset`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kgtoolkit.errors import KGError
from kgtoolkit.files import bundled
from kgtoolkit.graph import Dataset, KnowledgeGraph
from kgtoolkit.io import catalogue
from kgtoolkit.io.columns import Columns, Known
from kgtoolkit.io.folders import Source, read_folder
from kgtoolkit.io.nodes import read_nodes
from kgtoolkit.io.splitting import hold_out
from kgtoolkit.io.tables import describe, is_path, nearest_files
from kgtoolkit.io.triples import parse_triples
from kgtoolkit.io.unpacking import stem
from kgtoolkit.notices import notify

DEMO = "demo"


def load(
    source: Any,
    *,
    columns: Columns = None,
    header: bool | None = None,
    encoding: str | None = None,
    format: str | None = None,
    nodes: Any = None,
    seed: int = 0,
    relation: str | Sequence[str] | None = None,
) -> Dataset:
    """A data set from a catalogue name, "demo", a folder of splits, a file, "-", a DataFrame or a graph.

    One table is split with `seed`, holding out only `relation` if given. `nodes` is a table of names and types.
    """
    if isinstance(source, Dataset):
        data = source
    elif isinstance(source, KnowledgeGraph):
        data = hold_out(source, seed, relation)
    else:
        data = to_dataset(
            read_source(source, columns=columns, header=header, encoding=encoding, format=format), seed, relation
        )
    return with_nodes(data, nodes, encoding)


def read_source(source: Any, **options: Any) -> Source:
    """Reads the rows, and says in one line how."""
    read = _read(source, options)
    parts = {"": read.frames, "inference ": read.inference}
    sizes = [f"{len(frame):,} {prefix}{split}" for prefix, frames in parts.items() for split, frame in frames.items()]
    rows = ", ".join(sizes) if read.is_split else f"{len(read.frames['train']):,} rows"
    notify(f"Read {describe(source)}: {rows}; {read.how}.")
    return read


def _read(source: Any, options: dict[str, Any]) -> Source:
    name = "graph"
    if isinstance(source, str) and (source == DEMO or source in catalogue.entries()):
        if Path(source).exists():
            notify(f"{source} is taken as the name of a data set. For your own file or folder, give ./{source}.")
        if source != DEMO:
            return catalogue.read_entry(source)
        source, options = bundled("datasets") / "demo.tsv", {}
    if is_path(source) and str(source) != "-":
        path = Path(source).expanduser()
        if path.is_dir():
            return read_folder(path, **options)
        if not path.exists():
            raise KGError(
                f"There is no file, folder or data set {source}.{nearest_files(path, DEMO, *catalogue.entries())}"
            )
        name = stem(path.name)
    triples = parse_triples(source, Known(), **options)
    return Source(name, triples.how, {"train": triples.frame}, nodes=triples.nodes, is_split=False)


def to_dataset(source: Source, seed: int, relation: str | Sequence[str] | None) -> Dataset:
    if source.is_split:
        if relation:
            raise KGError(f"{source.name} is split already, so --relation cannot choose what is held out.")
        data = Dataset.from_frames(source.frames, source.inference, name=source.name)
    else:
        data = hold_out(KnowledgeGraph.from_pandas(source.frames["train"]), seed, relation, source.name)
    return data if source.nodes is None else data.described(source.nodes)


def with_nodes(data: Dataset, nodes: Any, encoding: str | None = None) -> Dataset:
    if nodes is None:
        return data
    table = read_nodes(nodes, encoding=encoding)
    entities = pd.concat([part.graph.entities.names.to_series() for part in (data, data.inference) if part])
    missing = entities[pd.Index(table["id"]).get_indexer(entities) < 0]
    if len(missing) == len(entities):
        raise KGError(
            f"No id in {describe(nodes)} is an entity of the graph: it has ids such as {table['id'][:3].tolist()}, "
            f"and the graph has {entities[:3].tolist()}. Head the right column id."
        )
    if len(missing):
        notify(
            f"{len(missing):,} of {len(entities):,} entities, such as {missing.iloc[0]!r}, are not in the node table."
        )
    return data.described(table)
