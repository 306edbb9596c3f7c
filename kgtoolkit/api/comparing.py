"""Comparing runs."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from kgtoolkit.api import arguments
from kgtoolkit.api.run import Run, load_run
from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.evaluation import Metrics, Protocol, Side
from kgtoolkit.evaluation.breakdown import GROUPINGS, breakdown, query_table
from kgtoolkit.evaluation.comparison import CONFIDENCE, Renumbered, paired_differences
from kgtoolkit.evaluation.protocols import rank, sample_rows
from kgtoolkit.graph.difference import differences
from kgtoolkit.io.formats.text_table import render
from kgtoolkit.notices import printable

_RELATIONS_SHOWN, _DIFFERENCES_SHOWN = 20, 3
_GROUP_TITLES = {
    "relation": "MRR by relation",
    "asked_degree": "MRR by the degree of the entity asked about",
    "answer_degree": "MRR by the degree of the answer",
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Prints as tables. A `difference` is a run's figure less the first run's, with an interval from `low` to `high`.

    `breakdowns` has a table for `relation`, `asked_degree` and `answer_degree`, whose differences are of the MRR.
    """

    protocol: Metrics
    metrics: pd.DataFrame
    differences: pd.DataFrame
    breakdowns: dict[str, pd.DataFrame]

    def to_dict(self) -> dict[str, Any]:
        tables = {"metrics": self.metrics, "differences": self.differences}
        tables |= {f"by_{key}": table for key, table in self.breakdowns.items()}
        return self.protocol | {key: table.to_dict("records") for key, table in tables.items()}

    def __repr__(self) -> str:
        heading = "{triples:,} {split} triples of {data}; protocol {protocol}, side {side}".format(**self.protocol)
        first, gaps = self.metrics["run"][0], self.differences
        verdicts = ((gaps["low"] > 0) | (gaps["high"] < 0)).where(gaps["low"].notna())
        parts = {
            heading: render(self.metrics),
            f"Less {first}, with {CONFIDENCE:.0%} paired bootstrap intervals": render(gaps.assign(clear=verdicts)),
            **{_GROUP_TITLES[key]: _side_by_side(table, key) for key, table in self.breakdowns.items()},
        }
        return "\n\n".join(f"{printable(title)}\n{text}" for title, text in parts.items())


def _side_by_side(table: pd.DataFrame, key: str) -> str:
    """The MRR of each run, with a star where the interval of its difference leaves out zero."""
    stars = ((table["low"] > 0) | (table["high"] < 0)).map({True: " *", False: ""})
    cells = table.assign(cell=table["mrr"].map("{:.4f}".format) + stars)
    wide = cells.pivot_table("cell", [key, "queries"], "run", "first", sort=False).reset_index(allow_duplicates=True)
    more = f"\n... and {len(wide) - _RELATIONS_SHOWN:,} more; --json lists all" if len(wide) > _RELATIONS_SHOWN else ""
    return render(wide.head(_RELATIONS_SHOWN)) + more + ("\n* clear of the first run" if stars.any() else "")


def compare(
    *runs: Run | str | Path,
    protocol: Protocol = "full",
    side: Side = "both",
    split: Literal["test", "valid"] = "test",
    sample: int | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> Comparison:
    """Ranks the same queries among the same candidates with each run, and sets the others against the first."""
    if len(runs) < 2:
        raise KGError("Give two or more runs to compare.")
    if split not in ("test", "valid"):
        raise unknown_name("split", split, ("test", "valid"))
    seed, sample = arguments.count("seed", seed, 0), None if sample is None else arguments.count("sample", sample)
    named = _named(runs, device)
    _check_comparable(named, split)
    data = next(iter(named.values())).data
    bed, metrics, queries = None, [], {}
    for label, run in named.items():
        scorer, own = run.binder.test_bed(None)
        scorer, bed = (scorer, own) if bed is None else (Renumbered(scorer, bed.graph), bed)
        if not len(triples := sample_rows(bed.splits[split], sample, seed)):
            raise KGError(f"This data has no {split} triples to compare on.")
        ranking = rank(scorer, triples, bed.known, protocol, side, seed=seed)
        queries[label] = query_table(bed.graph, ranking)
        names = list(queries[label].columns.drop(["triple", *GROUPINGS]))
        shown = {key: ranking.metrics[key] for key in (*names, "auc_pr") if key in ranking.metrics}
        metrics.append({"run": label, "model": run.model_name, **shown})
    (_, base), *others = queries.items()
    gaps = pd.concat(
        {label: paired_differences(base, own, names, seed) for label, own in others}, names=["run", "metric"]
    )
    how = {"data": data.name, "split": split, "protocol": protocol, "side": side, "triples": len(triples)}
    return Comparison(
        how | {"queries": len(base), "seed": seed, "confidence": CONFIDENCE},
        pd.DataFrame(metrics),
        gaps.reset_index(),
        {key: _by_group(queries, key, seed) for key in GROUPINGS},
    )


def _named(runs: tuple[Run | str | Path, ...], device: str) -> dict[str, Run]:
    """By folder, or else by model. A name that repeats gets its position."""
    labels = [run.model_name if isinstance(run, Run) else str(run) for run in runs]
    opened = (run if isinstance(run, Run) else load_run(run, device=device) for run in runs)
    return {
        label if labels.count(label) == 1 else f"{label} ({position})": run
        for position, (label, run) in enumerate(zip(labels, opened, strict=True), 1)
    }


def _check_comparable(runs: dict[str, Run], split: str) -> None:
    (first, base), *others = runs.items()
    for label, run in others:
        if bool(base.data.inference) != bool(run.data.inference):
            inductive, plain = (first, label) if base.data.inference else (label, first)
            raise KGError(
                f"The protocols differ: {inductive} is tested on a separate inference graph, and {plain} on the graph"
                " that it was trained on."
            )
        if found := list(islice(differences(base.data, run.data, (first, label)), _DIFFERENCES_SHOWN)):
            resplit = base.data.self_split and run.data.self_split and base.seed != run.seed
            hint = " A single file is split by the seed. To vary the seed alone, train on a folder from `split`."
            raise KGError(f"The runs have different data: {'; '.join(found)}.{hint if resplit else ''}")
    for label, run in runs.items():
        if split == "valid" and not run.data.inference and getattr(run.settings, "fit_validation", False):
            raise KGError(
                f"{label} may have been fitted on the validation facts, so ranking them would flatter it."
                " Compare on the test split, or train it with fit_validation=false."
            )


def _by_group(queries: dict[str, pd.DataFrame], key: str, seed: int) -> pd.DataFrame:
    base, tables = next(iter(queries.values())), []
    groups = base.groupby(key, observed=True).indices
    for label, own in queries.items():
        table = breakdown(own, key)
        table.insert(1, "run", label)
        if own is not base:
            members = (groups[group] for group in table[key])
            gaps = [paired_differences(base.iloc[rows], own.iloc[rows], ["mrr"], seed) for rows in members]
            table = table.join(pd.concat(gaps, ignore_index=True))
        tables.append(table)
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
