"""The error that stands for a user's mistake."""

from collections.abc import Iterable
from difflib import get_close_matches


class KGError(ValueError):
    """Something the user can put right. Commands print the message, without a traceback."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> KGError:
    """The error for a `name` that is not among `known`, with the nearest names."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    folded = name.casefold()
    nearest = get_close_matches(folded, by_folded, n=3)
    if not nearest and folded:
        nearest = sorted((candidate for candidate in by_folded if folded in candidate), key=len)[:3]
    if nearest:
        hint = " Did you mean " + " or ".join(repr(by_folded[match]) for match in nearest) + "?"
    elif 0 < len(by_folded) <= 30:
        hint = " Choose from " + ", ".join(by_folded.values()) + "."
    else:
        hint = ""
    return KGError(f"Unknown {kind} {name!r}.{hint}")
