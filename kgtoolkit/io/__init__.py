"""Reading, splitting, inspecting and writing graphs."""

import os
import tomllib
from pathlib import Path

import pandas as pd

from kgtoolkit.files import bundled
from kgtoolkit.graph import COLUMNS, Dataset, KnowledgeGraph
from kgtoolkit.graph.dataset import SPLITS
from kgtoolkit.io.splitting import hold_out


def _read(path, columns=COLUMNS):
    sep = "," if ".csv" in path.suffixes else "\t"
    frame = pd.read_csv(path, sep=sep, names=columns, dtype="string", na_filter=False, engine="c")
    return frame.iloc[1:] if frame.iloc[0].tolist() == COLUMNS else frame


def load(source, *, seed=0, relation=None, **options):
    if isinstance(source, Dataset):
        return source
    if isinstance(source, pd.DataFrame):
        source = KnowledgeGraph.from_pandas(source)
    if isinstance(source, KnowledgeGraph):
        return hold_out(source, seed, relation, "graph")
    catalogue = tomllib.loads((bundled("datasets") / "catalogue.toml").read_text())
    path, columns = Path(source), COLUMNS
    if source == "demo":
        path = bundled("datasets") / "demo.tsv"
    elif source in catalogue:
        path, columns = Path(os.environ["KGTOOLKIT_DATA"]) / source, catalogue[source].get("columns", COLUMNS)
    if path.is_file():
        return hold_out(KnowledgeGraph.from_pandas(_read(path)), seed, relation, path.stem)
    frames = [{s: _read(f, columns) for s in SPLITS for f in p.glob(s + ".*")} for p in (path, path / "inference")]
    return Dataset.from_frames(*frames, name=path.name)
