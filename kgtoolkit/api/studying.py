"""Running a study."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from kgtoolkit import io
from kgtoolkit.api import arguments
from kgtoolkit.api.run_store import Identity, StoredRun, make_folder
from kgtoolkit.errors import KGError
from kgtoolkit.graph import Dataset
from kgtoolkit.io import catalogue
from kgtoolkit.io.loading import DEMO
from kgtoolkit.notices import notify
from kgtoolkit.reports.study_plot import plot_study
from kgtoolkit.studies import Case, Metric, Study, read_study, study_path

_SECONDS = ["training_seconds", "training_cpu_seconds"]


@dataclass(frozen=True)
class StudyResult:
    """`runs` has a row for each run, with an `error` if it failed. `summary` has the mean and sd over the seeds."""

    name: str
    design: Study
    runs: pd.DataFrame
    summary: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """The summary of the study's own metrics, as text."""
        table = self.summary[["data", "variant", "seeds"]].copy()
        for metric in self.design.metrics:
            spread = self.summary[f"{metric}_sd"].map(" ± {:.4f}".format, na_action="ignore").astype("string")
            table[metric] = self.summary[metric].map("{:.4f}".format).astype("string") + spread.fillna("")
        return table.assign(cpu_seconds=self.summary["training_cpu_seconds"].round().astype(int))


def study(
    source: str | Path,
    out: str | Path,
    *,
    seeds: Iterable[int] | None = None,
    only: Mapping[str, Any] | None = None,
    device: str = "cpu",
    **settings: Any,
) -> StudyResult:
    """Runs a bundled study or a TOML file, and writes NAME-runs.csv, NAME.csv and NAME.png into `out`.

    The runs are kept in `out`/runs, where any study finds them again. `only` keeps a part, as in
    `{"data": "nell23k", "dim": [50, 100]}`. Other keywords are settings for every run.
    """
    path, out = study_path(source), Path(out).expanduser()
    design = read_study(path)
    seeds = dict.fromkeys(arguments.count("seed", seed, 0) for seed in seeds or design.seeds)
    cases = design.cases(settings, only or {})

    @cache
    def load(name: str, seed: int) -> Dataset:
        if seed and not load(name, 0).self_split:
            return load(name, 0)
        return io.load(
            name if name in (DEMO, *catalogue.entries()) else path.parent / Path(name).expanduser(), seed=seed
        )

    # Every mistake shows before the first run. One seed of all cases comes first, for an early picture.
    plan = [
        (case, Identity.of(load(case.data, seed), case.model, case.settings, seed, case.time_limit))
        for seed in seeds
        for case in cases
    ]
    store, rows = make_folder(out / "runs"), []
    try:
        for number, (case, identity) in enumerate(plan, 1):
            notify(f"Run {number} of {len(plan)}: {case.variant} on {case.data}, seed {identity.seed}.")
            rows.append(_measure(case, StoredRun(store, identity, load(case.data, identity.seed), device), design))
            io.write_table(_runs_table(rows, cases), out / f"{path.stem}-runs.csv")
    finally:
        if measured := any(row["error"] is None for row in rows):
            runs = _runs_table(rows, cases)
            io.write_table(summary := _summary(runs, design), out / f"{path.stem}.csv")
            _plot(summary, cases, design, out / f"{path.stem}.png")
            notify(f"Wrote {out / path.stem}.csv, {path.stem}-runs.csv and {path.stem}.png.")
    if not measured:
        raise KGError(f"Every run failed. {rows[0]['error']}")
    return StudyResult(path.stem, design, runs, summary)


def _measure(case: Case, stored: StoredRun, design: Study) -> dict[str, Any]:
    row = {"data": case.data, "recipe": case.recipe, "model": case.model, "variant": case.variant, **case.point}
    row["seed"] = stored.entry.identity.seed
    try:
        run = stored.finish()
        figures = stored.evaluate(run, **design.evaluation)
    except KGError as error:
        notify(f"This run failed, and the study goes on. {error}")
        return row | {"error": str(error)}
    return row | {
        **{key: figures[key] for key in (*get_args(Metric), "queries", "protocol", "side", "split") if key in figures},
        "valid_mrr": run.validation and run.validation["mrr"],
        "epochs_done": len(run.history),
        "stopped": run.outcome.record.stop,
        **dict(zip(_SECONDS, (round(stored.entry.seconds, 1), round(stored.entry.cpu_seconds, 1)), strict=True)),
        "run": f"runs/{stored.folder.path.name}",
        "error": None,
    }


def _runs_table(rows: list[dict[str, Any]], cases: list[Case]) -> pd.DataFrame:
    """The seeds of a case together."""
    ordered = [row for first in range(len(cases)) for row in rows[first :: len(cases)]]
    return pd.DataFrame(ordered, columns=[*max(rows, key=len)])


def _summary(runs: pd.DataFrame, design: Study) -> pd.DataFrame:
    metrics = [metric for metric in get_args(Metric) if metric in runs]
    runs = runs[runs["error"].isna()].astype(dict.fromkeys(metrics, float))
    columns = {key: (key, "first") for key in ("recipe", "model", *design.grid)} | {"seeds": ("seed", "size")}
    for metric in metrics:
        columns |= {metric: (metric, "mean"), f"{metric}_sd": (metric, "std")}
    columns |= {key: (key, "mean") for key in _SECONDS} | {key: (key, "first") for key in ("protocol", "side", "split")}
    return runs.groupby(["data", "variant"], sort=False).agg(**columns).reset_index()


def _plot(summary: pd.DataFrame, cases: list[Case], design: Study, path: Path) -> None:
    series = {case.variant: case.without(design.across).variant for case in cases}
    caption = f"{design.split} split, {design.protocol} ranking; mean ± sd over seeds"
    plot_study(
        summary.assign(variant=summary["variant"].map(series)),
        design.metrics,
        design.across,
        f"{design.description or path.stem}\n{caption}",
        path,
    )
