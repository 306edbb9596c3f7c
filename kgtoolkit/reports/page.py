"""A run's report, as one HTML page that needs no other file."""

import math
from dataclasses import dataclass
from datetime import date
from typing import Any

import jinja2
import pandas as pd

from kgtoolkit import __version__
from kgtoolkit.evaluation import Metrics
from kgtoolkit.evaluation.ranks import SAMPLED_CANDIDATES
from kgtoolkit.inference.explanation import Explanation
from kgtoolkit.io.inspection import Inspection
from kgtoolkit.reports import run_plots
from kgtoolkit.training.loop import Record


@dataclass(frozen=True)
class Accuracy:
    metrics: Metrics
    breakdowns: dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Reliability:
    """`bins` has the mean `probability` of its `answers`, and the `frequency` with which they were right."""

    bins: pd.DataFrame
    error: float
    meaning: str


@dataclass(frozen=True)
class Discoveries:
    """The best of the `scored` triples, of all those `possible`, with at most `each` of one relation."""

    explanations: list[Explanation]
    scored: int
    possible: int
    each: int


@dataclass(frozen=True)
class Findings:
    """Text in place of `reliability` says why there is none."""

    manifest: dict[str, Any]
    record: Record
    data: Inspection
    accuracy: Accuracy | None
    reliability: Reliability | str
    rules: pd.DataFrame
    uses_rules: bool
    discoveries: Discoveries


def _chance(metrics: Metrics) -> dict[str, float]:
    """What a random order of the candidates would score."""
    count = metrics["candidates"] if metrics["protocol"] == "full" else min(metrics["candidates"], SAMPLED_CANDIDATES)
    harmonic = math.fsum(1 / rank for rank in range(1, count + 1))
    return {"mrr": harmonic / count, "hits@1": 1 / count, "hits@10": min(1, 10 / count)}


def render(findings: Findings) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("kgtoolkit.reports", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {"whole": "{:,.0f}".format, "decimal": "{:.3f}".format, "percent": _percent}
    accuracy, reliability, history = findings.accuracy, findings.reliability, pd.DataFrame(findings.record.history)
    return templates.get_template("page.html.jinja").render(
        vars(findings),
        chance=accuracy and _chance(accuracy.metrics),
        degree_plot=accuracy and run_plots.by_degree(accuracy.breakdowns),
        calibration_plot=isinstance(reliability, Reliability) and run_plots.calibration(reliability.bins),
        training_plot=len(history) and run_plots.training(history, findings.record.best_epoch),
        sampled_candidates=SAMPLED_CANDIDATES,
        version=__version__,
        today=date.today(),
    )


def _percent(share: float) -> str:
    """Never rounded to none or to all."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
