"""From one graph to a folder of splits."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kgtoolkit.errors import KGError
from kgtoolkit.graph import Dataset
from kgtoolkit.io.folders import check_unused, write_folder
from kgtoolkit.io.inductive import cut
from kgtoolkit.io.loading import as_given, with_nodes
from kgtoolkit.io.splitting import hold_out, thin


def split(
    source: Any,
    out: str | Path,
    *,
    relation: str | Sequence[str] | None = None,
    inductive: bool = False,
    valid: float | None = None,
    test: float | None = None,
    keep: float | None = None,
    degree: float | None = None,
    seed: int = 0,
    nodes: Any = None,
    **reading: Any,
) -> Dataset:
    """Writes a folder of splits of `source`, which `reading` (the options of `load`) says how to read.

    `valid` and `test` are the shares held out, of `relation` alone if given. `inductive` adds a second graph of
    other entities. `keep` or `degree` thins train; splits that exist already can be thinned, and nothing else.
    """
    check_unused(folder := Path(out).expanduser())
    thins = keep is not None or degree is not None
    data, _ = as_given(source, **reading)
    if not data.self_split and (relation or inductive or valid is not None or test is not None or not thins):
        raise KGError(f"{data.name} is split already. Give one file, or only --keep or --degree to thin its train.")
    data = with_nodes(data, nodes, reading.get("encoding"))
    if data.self_split:
        graphs = cut(data.whole, seed) if inductive else [data.whole]
        first, *second = (hold_out(graph, seed, relation, data.name, valid, test) for graph in graphs)
        data = replace(first, inference=second[0] if second else None, self_split=False)
    if thins:
        data = thin(data, seed, keep, degree)
    write_folder(data, folder)
    return data
