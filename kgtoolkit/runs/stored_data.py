"""A data set's names and splits, as a run folder keeps them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from kgtoolkit.files import atomic_write, writing
from kgtoolkit.graph import Dataset, Vocabulary
from kgtoolkit.training.tensor_files import StoredTensors, write_tensors


def write_data(data: Dataset, folder: Path) -> None:
    with writing(folder):
        folder.mkdir()
    for name, vocabulary in (("entities", data.graph.entities), ("relations", data.graph.relations)):
        with atomic_write(folder / f"{name}.parquet") as scratch:
            vocabulary.to_frame().to_parquet(scratch, index=False, write_page_checksum=True)
    splits = {name: torch.from_numpy(np.require(ids, requirements=["C", "W"])) for name, ids in data.splits.items()}
    write_tensors(folder / "splits.safetensors", splits, {})
    if data.inference:
        write_data(data.inference, folder / "inference")


def _read_vocabulary(kind: str, path: Path) -> Vocabulary:
    frame = pd.read_parquet(path, page_checksum_verification=True)
    return Vocabulary(
        kind, *(pd.Index(frame[key].array, dtype="string") if key in frame else None for key in ("id", "name", "type"))
    )


def read_data(folder: Path, name: str, self_split: bool = False) -> Dataset:
    entities = _read_vocabulary("entity", folder / "entities.parquet")
    relations = _read_vocabulary("relation", folder / "relations.parquet")
    splits = {split: ids.numpy() for split, ids in StoredTensors(folder / "splits.safetensors").items()}
    inference = read_data(folder / "inference", name) if (folder / "inference").is_dir() else None
    return replace(Dataset.from_ids(entities, relations, splits, name), inference=inference, self_split=self_split)
