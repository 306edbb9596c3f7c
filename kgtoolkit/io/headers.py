"""The names that columns usually have. Where a table has several for one role, the earliest listed here wins."""

import re
from collections.abc import Iterable, Sequence
from itertools import product

_END_WORDS = [
    (":startid", ":endid"),
    ("~from", "~to"),
    ("head", "tail"),
    ("subject", "object"),
    ("subj", "obj"),
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("from", "to"),
    ("start", "end"),
    ("outv", "inv"),
    ("entity1", "entity2"),
    ("node1", "node2"),
]
_END_SUFFIXES = ("", "id", "nodeid", "entityid", "curie", "uri", "iri", "node", "entity", "name", "label")
# PrimeKG's x_id repeats between its sources and x_name between its types. Only x_index tells all entities apart.
_PRIMEKG_ENDS = [("xindex", "yindex"), ("xname", "yname"), ("xid", "yid")]
_ENDS = [(head + suffix, tail + suffix) for (head, tail), suffix in product(_END_WORDS, _END_SUFFIXES)] + _PRIMEKG_ENDS
# KGX has both `predicate` and `relation`, and means the first.
_RELATION_WORDS = ("predicate", "relation", "metaedge", "relationship", "rel", "pred", "interaction", "property")
_RELATIONS = [
    ":type",
    "~label",
    *map("".join, product(_RELATION_WORDS, ("", "type", "name", "label", "id"))),
    *("edgetype", "edgelabel", "displayrelation", "etype", "label", "type", "edge", "kind"),
]
_INITIALS = ("hrt", "spo", ("e1", "rel", "e2"), ("e1", "r", "e2"))
_NODE_ROLES = {
    "id": (
        ":id",
        "~id",
        "nodeindex",
        "id",
        "nodeid",
        "entityid",
        "identifier",
        "curie",
        "iri",
        "uri",
        "entity",
        "node",
    ),
    "name": ("name", "nodename", "entityname", "displayname", "label", "title"),
    "type": (":label", "~label", "type", "kind", "category", "nodetype", "entitytype", "class", "labels", "labelv"),
}


def normal(name: str) -> str:
    """Without case, punctuation or a declared type. Neo4j's `:START_ID` and Gremlin's `~from` keep their mark."""
    name = name.strip().casefold()
    if neo4j := re.search(r":(start_id|end_id|id|type|label)(\(.*\))?$", name):
        return ":" + neo4j[1].replace("_", "")
    return re.sub(r"(?!^~)[\W_]", "", re.sub(r":(string|int|long)$", "", name))


def _first(names: list[str], wanted: Iterable[str]) -> int | None:
    return next((names.index(name) for name in wanted if name in names), None)


def triple_columns(header: Sequence[str]) -> tuple[int, int | None, int] | None:
    """The positions of head, relation and tail, if `header` names at least both ends."""
    names = list(map(normal, header))
    for initials in _INITIALS:
        if set(initials) <= set(names):
            return names.index(initials[0]), names.index(initials[1]), names.index(initials[2])
    relation = _first(names, _RELATIONS)
    # Pairs come first: beside `from` and `to`, `source` says where the fact was found.
    for head_name, tail_name in _ENDS:
        if head_name in names and tail_name in names:
            return names.index(head_name), relation, names.index(tail_name)
    head, tail = (_first(names, words) for words in zip(*_ENDS, strict=True))
    return None if head is None or tail is None or relation is None else (head, relation, tail)


def is_relation(name: str) -> bool:
    return normal(name).startswith(("relation", "predicate"))


def is_usual(name: str) -> bool:
    return normal(name) in {*_RELATIONS, *(word for pair in _ENDS for word in pair)}


def node_columns(header: Sequence[str]) -> dict[str, int]:
    """The positions of those of `id`, `name` and `type` that `header` has."""
    names = list(map(normal, header))
    found = {role: column for role, words in _NODE_ROLES.items() if (column := _first(names, words)) is not None}
    if "label" in names and names.index("label") not in found.values():
        found.setdefault("type", names.index("label"))  # Beside a name, a label is what property graphs call a type.
    return found


def described_ends(header: Sequence[str], head: int, tail: int) -> dict[str, tuple[int, int]]:
    """Columns such as `x_name` and `y_name` beside `x_index` and `y_index`, by role."""
    names = list(map(normal, header))
    stems = [re.sub("(id|index)$", "", names[end]) for end in (head, tail)]
    roles = [("type", "category"), ("type", "type"), ("name", "label"), ("name", "name")]
    return {
        role: (names.index(stems[0] + word), names.index(stems[1] + word))
        for role, word in roles
        if all(stem + word in names for stem in stems)
    }
