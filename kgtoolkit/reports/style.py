"""What all plots share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METRIC_NAMES = {
    "mrr": "MRR",
    "hits@1": "Hits@1",
    "hits@3": "Hits@3",
    "hits@10": "Hits@10",
    "mean_rank": "Mean rank",
    "auc_pr": "AUC-PR",
}

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": "cycler(color=['#2563eb', '#d97706', '#059669', '#be185d', '#7c3aed', '#0891b2', '#64748b'])",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#94a3b8",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "figure.titlesize": 11,
    "font.size": 9,
    "grid.color": "#e9edf2",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "kgtoolkit",
    "text.parse_math": False,  # a user's names may hold dollar signs
}


@contextmanager
def figure(width: float, height: float) -> Iterator["Figure"]:
    """To be drawn and saved inside the block. It leaves the user's own matplotlib settings and windows alone."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield Figure(figsize=(width, height), layout="constrained")
