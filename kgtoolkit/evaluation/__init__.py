"""Ranks, metrics, protocols and calibration."""

from kgtoolkit.evaluation.protocols import Metrics, Protocol, Side, evaluate

__all__ = ["Metrics", "Protocol", "Side", "evaluate"]
