"""The plots of a run's report, as SVG data addresses."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import pandas as pd

from kgtoolkit.reports.style import figure


def _address(canvas: Any) -> str:
    canvas.savefig(svg := BytesIO(), format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


def training(history: pd.DataFrame, best_epoch: int) -> str:
    """A line for each stage, if there are several."""
    stages = list(history.groupby("stage", sort=False)) if "stage" in history else [("", history)]
    panels = {"loss": "Training loss (lower is better)", "valid_mrr": "Validation MRR (higher is better)"}
    panels = {column: title for column, title in panels.items() if history[column].notna().any()}
    with figure(9, 2.8) as canvas:
        for axes, (column, title) in zip(
            canvas.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            for stage, rows in stages:
                axes.plot(rows["epoch"], rows[column].astype(float), marker="." if len(rows) < 40 else "", label=stage)
            if len(stages) == 1:
                axes.axvline(best_epoch, color="#64748b", linestyle=":", label="epoch kept")
            axes.set(title=title, xlabel="epoch")
            axes.locator_params(axis="x", integer=True)
        canvas.legend(*axes.get_legend_handles_labels(), loc="outside right center")
        return _address(canvas)


def by_degree(breakdowns: dict[str, pd.DataFrame]) -> str:
    panels = {
        "asked_degree": "facts known about the entity asked about",
        "answer_degree": "facts known about the answer",
    }
    with figure(9, 2.6) as canvas:
        for axes, (key, label) in zip(canvas.subplots(1, 2), panels.items(), strict=True):
            axes.bar_label(axes.bar(list(breakdowns[key][key]), breakdowns[key]["mrr"], 0.6), fmt="%.2f", padding=2)
            axes.set(xlabel=label, ylabel="MRR", ylim=(0, 1.1))
            axes.grid(False, axis="x")
        return _address(canvas)


def calibration(bins: pd.DataFrame) -> str:
    with figure(4.2, 3.6) as canvas:
        axes = canvas.subplots()
        axes.plot([0, 1], [0, 1], color="#94a3b8", linestyle="--", label="perfect")
        axes.plot(bins["probability"], bins["frequency"], marker="o", clip_on=False, label="this model")
        axes.set(xlabel="probability given", ylabel="share that were right", xlim=(0, 1), ylim=(0, 1))
        axes.legend(loc="upper left")
        return _address(canvas)
