"""The library's calls. The commands are thin wrappers of these."""

from kgtoolkit.api.comparing import compare
from kgtoolkit.api.reporting import report
from kgtoolkit.api.run import Run, load_run
from kgtoolkit.api.studying import study
from kgtoolkit.api.training import run_recipe, train
from kgtoolkit.api.tuning import tune

__all__ = ["Run", "compare", "load_run", "report", "run_recipe", "study", "train", "tune"]
