"""An explanation as an SVG picture, with the head on the left and the tail on the right."""

import cmath
import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any
from zlib import crc32

import jinja2

from kgtoolkit.notices import printable

if TYPE_CHECKING:
    from kgtoolkit.inference.explanation import Explanation

_COLUMN, _ROW, _MARGIN, _RADIUS, _BEND = 300, 90, complex(140, 56), 9, 56
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("kgtoolkit.inference", "."), autoescape=True)
_TEMPLATES.filters["printable"] = printable  # XML allows no control characters


def _positions(explanation: "Explanation") -> tuple[dict[str, complex], complex]:
    """Where each entity stands, and the picture's size. Points are complex numbers.

    The triple itself runs through the middle. Each path that brings new entities gets a lane, above or below in turn.
    """
    width = _COLUMN * max([2, *(len(path.edges) for path in explanation.paths)])
    positions, lanes = {explanation.tail: complex(width), explanation.head: 0j}, 0
    for path in explanation.paths:
        if new := [(step, node) for step, node in enumerate(path.nodes) if node not in positions]:
            lanes += 1
            positions |= {
                node: complex(width * step / len(path.edges), _ROW * _alternating(lanes)) for step, node in new
            }
    top, bottom = (extreme(point.imag for point in positions.values()) for extreme in (min, max))
    moved = {node: point - top * 1j + _MARGIN for node, point in positions.items()}
    return moved, complex(width, bottom - top) + 2 * _MARGIN


def _alternating(count: int) -> int:
    """0, -1, 1, -2, 2 and so on."""
    return (count + 1) // 2 * (-1) ** count


def _arrow(start: complex, end: complex, bend: complex, label: str, width: float) -> dict[str, Any]:
    control = (start + end) / 2 + bend + (0 if start != end else -1j * _BEND)
    start, end = (point + (control - point) / abs(control - point) * (_RADIUS + 4) for point in (start, end))
    curve = "M{:.0f},{:.0f} Q{:.0f},{:.0f} {:.0f},{:.0f}".format(
        *(x for p in (start, control, end) for x in (p.real, p.imag))
    )
    slant = (math.degrees(cmath.phase(end - start)) + 90) % 180 - 90
    return {
        "curve": curve,
        "middle": (start + 2 * control + end) / 4,
        "slant": slant,
        "label": label,
        "width": round(width, 1),
    }


def picture(explanation: "Explanation") -> str:
    positions, size = _positions(explanation)
    weights = explanation.edge_weights()
    strongest = max([1e-12, *weights.values()])
    asked = _arrow(positions[explanation.head], positions[explanation.tail], 0, f"{explanation.relation}?", 2)
    arrows, earlier = [], defaultdict(int, {frozenset((explanation.head, explanation.tail)): 1})
    for (head, relation, tail), weight in reversed(weights.items()):
        # Facts between the same two entities bend away from each other, to alternate sides.
        count = earlier[frozenset((head, tail))]
        earlier[frozenset((head, tail))] += 1
        line = (positions[tail] - positions[head]) * (1 if head < tail else -1)
        bend = 1j * line / abs(line) * _BEND * _alternating(count)
        arrows.append(_arrow(positions[head], positions[tail], bend, relation, 1 + 6 * max(weight, 0) / strongest))
    # Pictures on one page must not share an arrowhead, which would vanish with the first of them that is hidden.
    marker = f"arrow-{crc32(repr(explanation).encode()):x}"
    return _TEMPLATES.get_template("explanation.svg.jinja").render(
        explanation=explanation,
        positions=positions,
        size=size,
        asked=asked,
        arrows=arrows,
        radius=_RADIUS,
        marker=marker,
    )


def render(explanation: "Explanation", whole_page: bool) -> str:
    """The picture with its text."""
    return _TEMPLATES.get_template("explanation.html.jinja").render(
        explanation=explanation, picture=picture(explanation), whole_page=whole_page
    )
