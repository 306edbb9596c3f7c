"""What training found, apart from the weights."""

from dataclasses import asdict, dataclass, field
from typing import Any

from kgtoolkit.evaluation.calibration import Calibration
from kgtoolkit.training.loop import Record


@dataclass(frozen=True)
class Outcome:
    """`thresholds` part true from false for each relation, once the user has calibrated with negatives."""

    record: Record = field(default_factory=Record)
    calibration: Calibration | None = None
    thresholds: list[float] | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, notes: dict[str, Any]) -> "Outcome":
        calibration = notes["calibration"] and Calibration(**notes["calibration"])
        return cls(Record(**notes["record"]), calibration, notes["thresholds"])
