"""What a graph is like, what would flatter a test on it, and which model suits it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kgtoolkit.graph import Dataset, Ids
from kgtoolkit.graph.triples import distinct_keys
from kgtoolkit.io.formats.text_table import cell_text, render
from kgtoolkit.io.leaks import Twin, find_leaks, find_twins
from kgtoolkit.io.loading import as_given, split_if_whole, with_nodes

# The HoGRN paper's sparse sets have average out-degrees of 2 to 6, and its gains fade above 10.
SPARSE_BELOW = 10
_ROWS_SHOWN = 30
_LEAK_WORDS = {
    "valid_in_train": "valid rows are also in train",
    "test_in_train": "test rows are also in train",
    "test_in_valid": "test rows are also in valid",
    "test_given_by_twin": "test rows follow from a training fact of a symmetric, inverse or duplicate relation",
    "test_with_unseen_entity": "test rows have an entity that train lacks",
    "test_with_unseen_relation": "test rows have a relation that train lacks",
}


@dataclass(frozen=True, repr=False)
class Inspection:
    """`triples`, `entities` and `relations` are distinct counts over all splits, an inference graph's included.

    The other figures are of the training graph and its splits; `inference` has those of the second graph.
    """

    name: str
    read: str
    triples: int
    entities: int
    relations: int
    splits: dict[str, int]
    duplicates: int
    self_loops: int
    out_degree: dict[str, float]
    degree: dict[str, float]
    types: dict[str, int]
    per_relation: list[dict[str, Any]]
    leaks: dict[str, int]
    twins: list[Twin]
    model: str
    advice: list[str]
    inference: "Inspection | None"

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        advice = ["Advice", *(f"  {line}" for line in self.advice)]
        second = [*self.inference._lines(), ""] if self.inference else []
        return "\n".join([*self._lines(), "", *second, *advice])

    def _lines(self) -> list[str]:
        figures = {
            "Read as": self.read,
            "Splits": _listed(self.splits),
            "Out-degree": "mean {mean:.2f}, median {median:g} (lower is sparser)".format(**self.out_degree),
            "Degree": "mean {mean:.2f}, median {median:g}, largest {max:,.0f}".format(**self.degree),
            "Duplicates": f"{self.duplicates:,} rows repeat another of their file",
            "Self-loops": f"{self.self_loops:,}",
            "Types": _listed(dict(list(self.types.items())[:_ROWS_SHOWN])),
        }
        totals = {"triples": self.triples, "entities": self.entities, "relations": self.relations}
        leaks = [f"{count:,} {_LEAK_WORDS[leak]}" for leak, count in self.leaks.items() if count]
        return [
            f"{cell_text(self.name)}: {_listed(totals)}",
            *(f"  {key:<11} {cell_text(value)}" for key, value in figures.items() if value),
            "",
            *_shortened(render(pd.DataFrame(self.per_relation)).split("\n")),
            "",
            "Leaks and gaps",
            *_shortened([f"  {cell_text(line)}" for line in [*leaks, *map(str, self.twins)] or ["none found"]]),
        ]


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _shortened(lines: list[str]) -> list[str]:
    hidden = len(lines) - _ROWS_SHOWN
    return lines if hidden < 2 else [*lines[:_ROWS_SHOWN], f"... and {hidden:,} more; --json lists all"]


def inspect(
    source: Any, *, nodes: Any = None, seed: int = 0, relation: str | Sequence[str] | None = None, **reading: Any
) -> Inspection:
    """Describes whatever `load` takes, with the same options."""
    data, read = as_given(source, announce=False, **reading)
    data = with_nodes(data if data is source else split_if_whole(data, seed, relation), nodes, reading.get("encoding"))
    if read is None:
        return _inspect(data, "", None, None)
    return _inspect(data, read.how, *(sum(map(len, frames.values())) for frames in (read.frames, read.inference)))


def _inspect(data: Dataset, how: str, rows: int | None, inference_rows: int | None) -> Inspection:
    whole = data.whole
    out_degrees = np.bincount(whole.triples[:, 0])
    out_degree = _summary(out_degrees)
    distinct = sum(len(distinct_keys(part, whole.num_entities, whole.num_relations)) for part in data.splits.values())
    twins = find_twins(whole)
    leaks = find_leaks(data, twins)
    model, advice = _advise(data, out_degree["mean"], leaks)
    second = data.inference
    parts = [whole, second.whole] if second else [whole]
    entities = pd.concat([part.entities.names.to_series() for part in parts]).nunique()
    # The two graphs can share facts only if they share entities.
    overlap = entities < sum(part.num_entities for part in parts)
    types = pd.Series(whole.entities.types, dtype="string").value_counts().drop("", errors="ignore")
    return Inspection(
        name=data.name,
        read=how,
        triples=len(pd.concat(part.to_pandas() for part in parts).drop_duplicates())
        if overlap
        else sum(map(len, parts)),
        entities=entities,
        relations=whole.num_relations,
        splits=split_sizes(data),
        duplicates=(rows or sum(map(len, data.splits.values()))) - distinct,
        self_loops=int((whole.triples[:, 0] == whole.triples[:, 2]).sum()),
        out_degree=out_degree,
        degree=_summary(whole.degrees),
        types={name: int(count) for name, count in types.items()},
        per_relation=relation_counts(data).to_dict("records"),
        leaks=leaks,
        twins=twins,
        model=model,
        advice=advice,
        inference=_inspect(replace(second, name="inference graph"), "", inference_rows, None) if second else None,
    )


def _summary(degrees: Ids) -> dict[str, float]:
    """Over the entities that have any, as the HoGRN paper counts out-degrees."""
    degrees = degrees[degrees > 0]
    return {"mean": float(degrees.mean()), "median": float(np.median(degrees)), "max": int(degrees.max())}


def split_sizes(data: Dataset) -> dict[str, int]:
    return {split: len(triples) for split, triples in data.splits.items() if len(triples) or "negatives" not in split}


def relation_counts(data: Dataset) -> pd.DataFrame:
    """Rows of each split for each relation, the largest first."""
    size = data.graph.num_relations
    counts = {split: np.bincount(data.splits[split][:, 1], minlength=size) for split in split_sizes(data)}
    table = pd.DataFrame({"relation": data.graph.relations.names.array, **counts})
    return table.sort_values("train", ascending=False, kind="stable")


def _advise(data: Dataset, out_degree: float, leaks: dict[str, int]) -> tuple[str, list[str]]:
    if data.inference:
        model = "paths"
        why = "The test has unseen entities. paths and mines answer for them; hogrn and complex cannot."
    elif out_degree < SPARSE_BELOW:
        model = "paths"
        why = "The graph is sparse, which suits paths (quick, and explains by rules) and hogrn (slower to train)."
    else:
        model = "complex"
        why = "The graph is dense, which suits complex. For answers with reasons, use paths or hogrn."
    advice = [why, "The default, --model auto, chooses for you."]
    if not len(data.valid):
        advice.append("There are no validation facts, so training cannot tell when to stop.")
    if 10 * (leaks["test_in_train"] + leaks["test_given_by_twin"]) > len(data.test):
        advice.append("Over a tenth of the test can be looked up in train, so its figures will flatter any model.")
    return model, advice
