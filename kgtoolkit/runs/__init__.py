"""The run folder."""

from kgtoolkit.runs.folder import RunFolder
from kgtoolkit.runs.outcome import Outcome

__all__ = ["Outcome", "RunFolder"]
