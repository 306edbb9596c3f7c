"""Why a triple has its score."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kgtoolkit.files import atomic_write
from kgtoolkit.graph import COLUMNS, Ids, KnowledgeGraph, invert
from kgtoolkit.graph.conversion import frame_to_networkx
from kgtoolkit.graph.triples import as_stored
from kgtoolkit.inference.reasoner import Reasoner
from kgtoolkit.models import Evidence
from kgtoolkit.notices import printable

if TYPE_CHECKING:
    import networkx as nx

_NEGLIGIBLE_FALL = 0.1


@dataclass(frozen=True)
class ExplainedPath:
    """`edges` are facts as stored, and `nodes` run from head to tail. Without them the score loses `fall`."""

    weight: float
    fall: float
    edges: list[list[str]]
    nodes: list[str]
    text: str
    layers: tuple[int, ...] | None = None
    rule: str | None = None
    confidence: float | None = None
    support: int | None = None

    @property
    def details(self) -> str:
        parts = [
            f"weight {self.weight:.3g}",
            f"without it the score {'falls' if self.fall >= 0 else 'rises'} by {abs(self.fall):.2f}",
        ]
        if self.layers:
            parts.append(f"attention of layer {', '.join(map(str, self.layers))}")
        if self.rule:
            parts.append(f"rule {self.rule} (confidence {self.confidence:.2g}, support {self.support:,})")
        return "; ".join(parts)


@dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as text, and draws in a notebook. `fall` is what the score loses without all of `paths`."""

    head: str
    relation: str
    tail: str
    score: float
    status: str
    paths: list[ExplainedPath]
    fall: float
    note: str
    weight_meaning: str
    probability: float | None = None
    probability_meaning: str | None = None
    names: dict[str, str] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.names[self.head]} -{self.relation}-> {self.names[self.tail]}"

    @property
    def verdict(self) -> str:
        probability = "" if self.probability is None else f", probability {self.probability:.2g}"
        return f"Score {self.score:.2f}{probability}, status {self.status}."

    @property
    def legend(self) -> list[str]:
        weight = [f"A weight is {self.weight_meaning}."] if self.paths else []
        return weight + ([f"The probability is {self.probability_meaning}."] if self.probability_meaning else [])

    def __repr__(self) -> str:
        lines = [self.title, self.verdict, ""]
        for number, path in enumerate(self.paths, 1):
            lines += [f"{number}. {path.text}", f"   {path.details}"]
        return "\n".join(map(printable, [*lines, *[""] * bool(self.paths), self.note, *self.legend]))

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def edge_weights(self) -> dict[tuple[str, ...], float]:
        """Each fact on a path, with the weight of the strongest path through it."""
        return {tuple(edge): path.weight for path in reversed(self.paths) for edge in path.edges}

    def to_networkx(self) -> "nx.MultiDiGraph":
        """The facts on the paths, with a `weight` on each edge and a `name` on each node."""
        rows = [[*edge, weight] for edge, weight in self.edge_weights().items()]
        graph = frame_to_networkx(pd.DataFrame(rows, columns=[*COLUMNS, "weight"]))
        graph.add_nodes_from((node, {"name": name}) for node, name in self.names.items())
        return graph

    def to_html(self, path: str | Path | None = None) -> str:
        """A page that needs no other file. It is also written to `path`, if given."""
        from kgtoolkit.inference.drawing import render

        page = render(self, whole_page=True)
        if path is not None:
            with atomic_write(Path(path)) as scratch:
                scratch.write_text(page, encoding="utf-8")
        return page

    def to_svg(self) -> str:
        """The picture alone."""
        from kgtoolkit.inference.drawing import picture

        return picture(self)

    def _repr_html_(self) -> str:
        from kgtoolkit.inference.drawing import render

        return render(self, whole_page=False)


def chain_text(graph: KnowledgeGraph, nodes: list[str], relations: Ids) -> str:
    """A walk over directed relations, as `a -r-> b <-s- c`."""
    names, count = graph.relations.names, graph.num_relations
    arrows = [
        f"-{names[relation]}->" if relation < count else f"<-{names[relation - count]}-" for relation in relations
    ]
    return " ".join([nodes[0], *(f"{arrow} {node}" for arrow, node in zip(arrows, nodes[1:], strict=True))])


def rule_text(graph: KnowledgeGraph, body: Ids) -> str:
    """The body of a rule about X and Y."""
    return chain_text(graph, ["X", *ascii_uppercase[: len(body) - 1], "Y"], body) if len(body) else "X = Y"


def explain(reasoner: Reasoner, triple: Ids, top: int) -> Explanation:
    scorer, graph = reasoner.scorer, reasoner.graph
    scores = scorer.score(triple[None])
    row, evidence = reasoner.rows(triple[None], scores).iloc[0], scorer.evidence(triple, top)

    def fall_without(steps: Ids) -> float:
        return float(scores[0]) - scorer.score_without(triple, as_stored(steps, graph.num_relations))

    paths = [_explained(graph, path, fall_without(path.steps)) for path in evidence]
    fall = fall_without(np.concatenate([path.steps for path in evidence])) if evidence else 0.0
    entities = np.unique(np.concatenate([triple[[0, 2]], *(path.steps[:, 2] for path in evidence)]))
    return Explanation(
        head=row["head"],
        relation=row["relation"],
        tail=row["tail"],
        score=float(row["score"]),
        status=str(row["status"]),
        paths=paths,
        fall=fall,
        note=_note(reasoner, triple, paths, fall),
        weight_meaning=scorer.weight_meaning,
        probability=float(row["probability"]) if reasoner.calibration else None,
        probability_meaning=reasoner.calibration.meaning if reasoner.calibration else None,
        names=dict(zip(graph.entities.names[entities], graph.entities.readable(entities), strict=True)),
    )


def _explained(graph: KnowledgeGraph, path: Evidence, fall: float) -> ExplainedPath:
    nodes, body = np.append(path.steps[0, 0], path.steps[:, 2]), path.steps[:, 1]
    return ExplainedPath(
        weight=path.weight,
        fall=fall,
        edges=graph.to_pandas(as_stored(path.steps, graph.num_relations)).to_numpy().tolist(),
        nodes=graph.entities.names[nodes].tolist(),
        text=chain_text(graph, graph.entities.readable(nodes), body),
        layers=path.layers,
        rule=None if path.confidence is None else rule_text(graph, body),
        confidence=path.confidence,
        support=path.support,
    )


def _note(reasoner: Reasoner, triple: Ids, paths: list[ExplainedPath], fall: float) -> str:
    if fall >= _NEGLIGIBLE_FALL:
        return f"Without all of these paths the score falls by {fall:.2f}."
    graph = reasoner.graph
    head, tail = graph.entities.readable(triple[[0, 2]])
    both_ways = np.concatenate([triple[None], invert(triple[None], graph.num_relations)])
    as_head, as_tail = graph.answers.counts(both_ways[:, :2]) - graph.answers.contains(both_ways)
    if paths:
        opening = (
            "Without these paths the score is about as high, so it rests on other paths, statistics or learned vectors"
        )
    elif reasoner.scorer.weight_meaning:
        opening = "No path that the model uses joins the two, so the score rests on statistics or learned vectors"
    else:
        opening = "This model uses no paths, so the score rests on learned vectors"
    relation = graph.relations.names[triple[1]]
    return (
        f"{opening}. {head} is the head of {as_head:,} other {relation} facts, and {tail} is the tail of {as_tail:,}."
    )
