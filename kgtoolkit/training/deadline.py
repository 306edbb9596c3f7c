"""Time limits."""

import math
import re
from dataclasses import dataclass
from time import monotonic

from kgtoolkit.errors import KGError

_UNITS = {"h": 3600, "m": 60, "s": 1, "": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(?:(h)(?:ours?|rs?)?|(m)(?:in(?:ute)?s?)?|(s)(?:ec(?:ond)?s?)?|$)\s*"


def parse_duration(duration: str | float) -> float:
    """Seconds, from a number of them or from text such as "90s", "10m" or "1h30m"."""
    text = str(duration).strip().lower()
    parts = re.findall(_PART, text) if re.fullmatch(f"(?:{_PART})+", text) else []
    seconds = sum(float(number) * _UNITS["".join(unit)] for number, *unit in parts)
    if seconds <= 0:
        raise KGError(f"Cannot read the time limit {duration!r}. Write it as 90s, 10m or 1h30m.")
    return seconds


def clock_text(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


@dataclass(frozen=True)
class Deadline:
    at: float = math.inf

    @classmethod
    def after(cls, duration: str | float | None) -> "Deadline":
        return cls() if duration is None else cls(monotonic() + parse_duration(duration))

    @property
    def left(self) -> float:
        return self.at - monotonic()

    def earlier(self, seconds: float) -> "Deadline":
        return Deadline(self.at - seconds)

    def share(self, fraction: float) -> "Deadline":
        """The deadline by which `fraction` of the time left will be spent."""
        return Deadline(monotonic() + fraction * self.left)
