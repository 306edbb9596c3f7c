"""A data set's names and splits, as a run folder keeps them."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import safetensors.numpy

from kgtoolkit.files import atomic_write
from kgtoolkit.graph import Dataset, Vocabulary


def write_data(data: Dataset, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, vocabulary in (("entities", data.graph.entities), ("relations", data.graph.relations)):
        with atomic_write(folder / f"{name}.parquet") as scratch:
            vocabulary.to_frame().to_parquet(scratch, index=False)
    with atomic_write(folder / "splits.safetensors") as scratch:
        scratch.write_bytes(safetensors.numpy.save({name: ids.copy(order="C") for name, ids in data.splits.items()}))
    if data.inference:
        write_data(data.inference, folder / "inference")


def _read_vocabulary(kind: str, path: Path) -> Vocabulary:
    frame = pd.read_parquet(path)
    return Vocabulary(
        kind, *(pd.Index(frame[key].array, dtype="string") if key in frame else None for key in ("id", "name", "type"))
    )


def read_data(folder: Path, name: str, self_split: bool = False) -> Dataset:
    entities = _read_vocabulary("entity", folder / "entities.parquet")
    relations = _read_vocabulary("relation", folder / "relations.parquet")
    splits = safetensors.numpy.load((folder / "splits.safetensors").read_bytes())
    inference = read_data(folder / "inference", name) if (folder / "inference").is_dir() else None
    return replace(Dataset.from_ids(entities, relations, splits, name), inference=inference, self_split=self_split)
