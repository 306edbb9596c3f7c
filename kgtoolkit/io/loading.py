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
    data, _ = as_given(source, columns=columns, header=header, encoding=encoding, format=format)
    return with_nodes(data if data is source else split_if_whole(data, seed, relation), nodes, encoding)


def as_given(source: Any, announce: bool = True, **options: Any) -> tuple[Dataset, Source | None]:
    """With nothing held out of a single table yet; and the rows as read, unless it was a graph of ours already."""
    if isinstance(source, Dataset):
        return source, None
    if isinstance(source, KnowledgeGraph):
        return Dataset(source, self_split=True), None
    read = _read(source, options)
    if announce:
        frames = read.frames | {f"inference {split}": frame for split, frame in read.inference.items()}
        sizes = ", ".join(f"{len(frame):,} {split if read.is_split else 'rows'}" for split, frame in frames.items())
        notify(f"Read {describe(source)}: {sizes}; {read.how}.")
    if read.is_split:
        data = Dataset.from_frames(read.frames, read.inference, name=read.name)
    else:
        data = Dataset(KnowledgeGraph.from_pandas(read.frames["train"]), name=read.name, self_split=True)
    return data if read.nodes is None else data.described(read.nodes), read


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


def split_if_whole(data: Dataset, seed: int, relation: str | Sequence[str] | None) -> Dataset:
    if data.self_split:
        return hold_out(data.graph, seed, relation, data.name)
    if relation:
        raise KGError(f"{data.name} is split already, so --relation cannot choose what is held out.")
    return data


def with_nodes(data: Dataset, nodes: Any, encoding: str | None = None) -> Dataset:
    if nodes is None:
        return data
    table = read_nodes(nodes, encoding=encoding)
    entities = pd.concat([part.graph.entities.names.to_series() for part in (data, data.inference) if part])
    missing = entities[pd.Index(table["id"]).get_indexer(entities) < 0]
    if len(missing) == len(entities) and "name" in table and table["name"].isin(entities).any():
        # The triples give entities by name.
        return with_nodes(data, table.assign(id=table["name"])[table["name"].isin(entities)])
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
