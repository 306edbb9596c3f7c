"""The library's calls. The commands are thin wrappers of these."""

from kgtoolkit.api.run import Run, load_run
from kgtoolkit.api.studying import study
from kgtoolkit.api.training import run_recipe, train

__all__ = ["Run", "load_run", "run_recipe", "study", "train"]
