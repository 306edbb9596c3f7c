"""The plot of a study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from kgtoolkit.files import atomic_write
from kgtoolkit.reports.style import METRIC_NAMES, figure


def plot_study(summary: pd.DataFrame, metrics: Sequence[str], across: str | None, title: str, path: Path) -> None:
    """A panel for each metric and data set. Variants are lines along the column `across`, or else points."""
    panels = [("", summary)] if across == "data" else list(summary.groupby("data", sort=False))
    variants = list(summary["variant"].unique())
    height = 2.8 if across else 0.9 + 0.3 * len(variants)
    with figure(max(7.5, 2 + 3.2 * len(panels)), 0.8 + height * len(metrics)) as canvas:
        grid = canvas.subplots(len(metrics), len(panels), squeeze=False)
        for row, metric in zip(grid, metrics, strict=True):
            for axes, (data, panel) in zip(row, panels, strict=True):
                axes.set_title(data)
                if across:
                    lines = _lines(axes, panel, metric, across, variants)
                else:
                    _points(axes, panel, metric, variants, labelled=axes is row[0])
        if across:
            canvas.legend(lines, variants, loc="outside lower center", ncols=min(4, len(variants)))
        canvas.suptitle(title, wrap=True)
        with atomic_write(path) as scratch:
            canvas.savefig(scratch, format="png", dpi=130)


def _lines(axes: Any, panel: pd.DataFrame, metric: str, across: str, variants: list[str]) -> list[Any]:
    steps, lines = pd.Index(panel[across].unique()), []
    for variant in variants:
        rows = panel[panel["variant"] == variant]
        places, spread = steps.get_indexer(rows[across]), rows[f"{metric}_sd"].fillna(0)
        lines.append(axes.errorbar(places, rows[metric], spread, marker="o", markersize=4, capsize=3))
    axes.set_xticks(range(len(steps)), map(str, steps))
    axes.set(xlabel=across, ylabel=METRIC_NAMES[metric])
    return lines


def _points(axes: Any, panel: pd.DataFrame, metric: str, variants: list[str], labelled: bool) -> None:
    places = pd.Index(variants).get_indexer(panel["variant"])
    axes.errorbar(panel[metric], places, xerr=panel[f"{metric}_sd"].fillna(0), fmt="o", capsize=3)
    axes.set_yticks(range(len(variants)), variants if labelled else [""] * len(variants))
    axes.set(xlabel=METRIC_NAMES[metric], ylim=(len(variants) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=5)
