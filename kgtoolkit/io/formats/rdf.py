"""N-Triples, Turtle and the other RDF syntaxes."""

import re
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import Any, BinaryIO
from urllib.parse import quote, unquote
from xml.parsers import expat

import pandas as pd

from kgtoolkit.errors import KGError
from kgtoolkit.graph import COLUMNS
from kgtoolkit.io.formats import import_extra
from kgtoolkit.io.table import Table
from kgtoolkit.io.unpacking import decode

SYNTAXES = {ending: ending for ending in ("nt", "nq", "ttl", "trig", "n3", "rdf", "jsonld")} | {"owl": "rdf"}
# Names that are not IRIs are written below this one, and read back without it.
NAMESPACE = "kgtoolkit:/"
_LABEL = "http://www.w3.org/2000/01/rdf-schema#label"
_GENERATED_ID = re.compile("[0-9a-f]{20,32}")


def read(content: bytes, encoding: str | None, syntax: str) -> list[Table]:
    oxigraph = import_extra("pyoxigraph", "rdf")
    text, format = decode(content, encoding), oxigraph.RdfFormat.from_extension(syntax)
    written_ids = set(re.findall(r"_:([0-9a-f]{20,32})", text))
    file_id = sha256(content).hexdigest()[:8]
    anonymous: dict[str, str] = {}

    def name(term: Any) -> str:
        value = term.value
        if not isinstance(term, oxigraph.BlankNode):
            return unquote(value.removeprefix(NAMESPACE)) if value.startswith(NAMESPACE) else value
        if _GENERATED_ID.fullmatch(value) and value not in written_ids:
            # The parser draws these at random, which would give another split on every run.
            value = anonymous.setdefault(value, f"{file_id}-{len(anonymous) + 1}")
        return f"_:{value}"

    rows, literals, nested = [], 0, 0
    labels: dict[str, str] = {}
    try:
        if syntax == "rdf":
            text = re.sub(r"^\s*<\?xml[^>]*>", "", text)
            expat.ParserCreate().Parse(text, True)  # Unlike the RDF parser, it refuses entities that expand hugely.
        for head, relation, tail, _ in oxigraph.parse(text, format, base_iri=NAMESPACE, lenient=True):
            if isinstance(tail, oxigraph.Literal):
                literals += 1
                if relation.value == _LABEL and (tail.language in (None, "en") or name(head) not in labels):
                    labels[name(head)] = tail.value
            elif isinstance(tail, oxigraph.Triple):
                nested += 1
            else:
                rows.append((name(head), name(relation), name(tail)))
    except (SyntaxError, expat.ExpatError, MemoryError) as error:
        raise KGError(f"it is not valid {format.name}: {getattr(error, 'msg', error)}.") from error
    notes = [format.name, f"{literals:,} literal statements left out"]
    notes += [f"{nested:,} statements about statements left out"] if nested else []
    nodes = pd.DataFrame(labels.items(), columns=["id", "name"], dtype="string") if labels else None
    return [Table.from_rows(rows, notes, header=COLUMNS, unit="statement", nodes=nodes)]


def write(frame: pd.DataFrame, stream: BinaryIO) -> None:
    """N-Triples, which has no place for other columns than head, relation and tail."""
    if not set(COLUMNS) <= set(frame.columns):
        raise KGError("N-Triples holds only triples, and these rows are not. Choose csv, json or parquet.")
    oxigraph = import_extra("pyoxigraph", "rdf")

    @cache
    def term(name: str, may_be_blank: bool = True) -> Any:
        with suppress(ValueError):
            if not name.startswith(NAMESPACE):
                is_blank = may_be_blank and name.startswith("_:")
                return oxigraph.BlankNode(name[2:]) if is_blank else oxigraph.NamedNode(name)
        return oxigraph.NamedNode(NAMESPACE + quote(name, safe=""))

    rows = frame[COLUMNS].dropna().astype(str).itertuples(index=False)
    triples = (oxigraph.Triple(term(head), term(relation, False), term(tail)) for head, relation, tail in rows)
    stream.write(oxigraph.serialize(triples, format=oxigraph.RdfFormat.N_TRIPLES))
