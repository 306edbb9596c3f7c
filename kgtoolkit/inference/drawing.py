"""An explanation as an SVG picture, with the head on the left and the tail on the right."""

from collections import defaultdict
from statistics import mean
from typing import TYPE_CHECKING, Any

import jinja2

if TYPE_CHECKING:
    from kgtoolkit.inference.explanation import Explanation

_COLUMN, _ROW, _MARGIN, _RADIUS, _BEND = 250, 84, 110, 9, 46


def _positions(explanation: "Explanation") -> tuple[dict[str, complex], complex]:
    """Where each entity stands, and the picture's size. Points are complex numbers."""
    last = max([2, *(len(path.edges) for path in explanation.paths)])
    along = defaultdict(list)
    for path in explanation.paths:
        for step, node in enumerate(path.nodes[1:-1], 1):
            along[node].append(last * step / len(path.edges))
    columns = defaultdict(list)
    for node, places in along.items():
        columns[round(2 * mean(places)) / 2].append(node)
    # The straight line from head to tail is kept for the triple itself; its paths hang below.
    positions = {explanation.tail: complex(last * _COLUMN), explanation.head: 0j}
    for column, nodes in columns.items():
        positions |= {node: complex(column * _COLUMN, (row + column % 1) * _ROW) for row, node in enumerate(nodes, 1)}
    corner = complex(last * _COLUMN, max(point.imag for point in positions.values()))
    margin = complex(_MARGIN, _ROW)
    return {node: point + margin for node, point in positions.items()}, corner + 2 * margin


def _arrow(start: complex, end: complex, bend: complex, label: str, width: float) -> dict[str, Any]:
    control = (start + end) / 2 + bend + (0 if start != end else -1j * _BEND)
    start, end = (point + (control - point) / abs(control - point) * (_RADIUS + 4) for point in (start, end))
    curve = "M{:.0f},{:.0f} Q{:.0f},{:.0f} {:.0f},{:.0f}".format(
        *(x for p in (start, control, end) for x in (p.real, p.imag))
    )
    return {"curve": curve, "middle": (start + 2 * control + end) / 4, "label": label, "width": round(width, 1)}


def render(explanation: "Explanation", whole_page: bool) -> str:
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
        bend = 1j * line / abs(line) * _BEND * ((count + 1) // 2) * (-1) ** count
        arrows.append(_arrow(positions[head], positions[tail], bend, relation, 1 + 6 * max(weight, 0) / strongest))
    templates = jinja2.Environment(loader=jinja2.PackageLoader("kgtoolkit.inference", "."), autoescape=True)
    return templates.get_template("explanation.html.jinja").render(
        explanation=explanation,
        positions=positions,
        size=size,
        asked=asked,
        arrows=arrows,
        radius=_RADIUS,
        whole_page=whole_page,
    )
