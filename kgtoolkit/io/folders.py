"""Folders of splits: `train`, perhaps `valid`, `test` and `nodes`, and `inference/` with splits of its own."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from kgtoolkit.errors import KGError
from kgtoolkit.graph import Dataset
from kgtoolkit.graph.dataset import SPLITS
from kgtoolkit.io.columns import Known
from kgtoolkit.io.nodes import read_nodes
from kgtoolkit.io.table import EmptyTable
from kgtoolkit.io.triples import Triples, parse_triples
from kgtoolkit.io.unpacking import stem
from kgtoolkit.io.writing import write_table

INFERENCE = "inference"
_OTHER_NAMES = {"training": "train", "validation": "valid", "val": "valid", "dev": "valid", "testing": "test"}


@dataclass(frozen=True)
class Source:
    """Rows as they were read, by split. One table is all `train`, with `is_split` false."""

    name: str
    how: str
    frames: dict[str, pd.DataFrame]
    inference: dict[str, pd.DataFrame] = field(default_factory=dict)
    nodes: pd.DataFrame | None = None
    is_split: bool = True


def _files(folder: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for path in sorted(filter(Path.is_file, folder.glob("*"))):
        name = stem(path.name).lower()
        if (name := _OTHER_NAMES.get(name, name)) in (*SPLITS, "nodes") and files.setdefault(name, path) != path:
            raise KGError(f"{folder} has two {name} files, {files[name].name} and {path.name}. Remove one.")
    if "train" not in files:
        raise KGError(f"{folder} has no train file, such as train.tsv. Give a folder of splits, or one file.")
    return files


def _read_splits(files: dict[str, Path], known: Known, options: dict[str, Any]) -> dict[str, Triples]:
    splits = {"train": parse_triples(files["train"], known, **options)}
    train = splits["train"].frame
    known = Known(pd.Index(pd.concat([train["head"], train["tail"]]).unique()), pd.Index(train["relation"].unique()))
    for split in filter(files.__contains__, SPLITS[1:]):
        try:
            splits[split] = parse_triples(files[split], known, **options)
        except EmptyTable:
            splits[split] = Triples(train[:0], f"{files[split].name} is empty")
    return splits


def read_folder(folder: Path, **options: Any) -> Source:
    files = _files(folder)
    splits, inference = _read_splits(files, Known(), options), {}
    if (folder / INFERENCE).is_dir():
        relations = pd.Index(splits["train"].frame["relation"].unique())
        inference = _read_splits(_files(folder / INFERENCE), Known(relations=relations), options)
    parts = [*splits.values(), *inference.values()]
    notes = list(dict.fromkeys(note for part in parts for note in part.how.split("; ")))
    if others := sorted(path.name for path in folder.glob("[!.]*") if path.is_file() and path not in files.values()):
        notes.append(f"not read: {', '.join(others[:10])}")
    described = [read_nodes(files["nodes"], encoding=options.get("encoding"))] if "nodes" in files else []
    described += [part.nodes for part in parts if part.nodes is not None]
    return Source(
        folder.resolve().name,
        "; ".join(notes),
        {split: part.frame for split, part in splits.items()},
        {split: part.frame for split, part in inference.items()},
        pd.concat(described).drop_duplicates("id") if described else None,
    )


def check_unused(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise KGError(f"{folder} exists and is not an empty folder. Choose another, or remove it.")


def write_folder(data: Dataset, folder: Path) -> None:
    """`train` is written last, so that a folder left unfinished does not load."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise KGError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    nodes = pd.concat([part.graph.entities.to_frame() for part in (data, data.inference) if part])
    if nodes.shape[1] > 1 and folder.name != INFERENCE:
        write_table(nodes, folder / "nodes.tsv")
    if data.inference:
        write_folder(data.inference, folder / INFERENCE)
    for split, triples in reversed(data.splits.items()):
        if len(triples):
            write_table(data.graph.to_pandas(triples), folder / f"{split}.tsv")
