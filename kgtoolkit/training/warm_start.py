"""Starting from an earlier model after the graph has grown."""

from dataclasses import replace

import numpy as np
import torch

from kgtoolkit.errors import KGError
from kgtoolkit.graph import Dataset, Ids, KnowledgeGraph
from kgtoolkit.models import Model, Settings


def _renamed(triples: Ids, old: KnowledgeGraph, new: KnowledgeGraph) -> Ids:
    """Those of the old graph's `triples` that the new graph has names for, in its ids."""
    entities, relations = new.entities.names.get_indexer(old.entities.names), new.relations.ids(old.relations.names)
    renamed = np.column_stack([entities[triples[:, 0]], relations[triples[:, 1]], entities[triples[:, 2]]])
    return renamed[(renamed >= 0).all(1)]


def without_leaks(data: Dataset, earlier: Dataset) -> Dataset:
    """`data`, split so that no test fact is one that the earlier model learned from.

    A table that was split automatically keeps each old fact in its old split.
    """
    graph = data.graph
    train, valid, test = (
        _renamed(split, earlier.graph, graph) for split in (earlier.train, earlier.valid, earlier.test)
    )
    if not data.self_split:
        leaked = graph.index(train, valid).contains(data.test) & ~graph.index(data.train, data.valid).contains(
            data.test
        )
        if leaked.any():
            raise KGError(
                f"The earlier run learned from {leaked.sum():,} of these test triples, so the test would be too easy."
                " Move them to train, or train from the start."
            )
        return data
    old = graph.index(train, valid, test)
    facts = np.concatenate([data.train, data.valid, data.test])
    if len(facts) == len(earlier.train) + len(earlier.valid) + len(earlier.test) and old.contains(facts).all():
        return (
            earlier
            if graph.entities.labels is None and graph.entities.types is None
            else earlier.described(graph.entities.to_frame())
        )
    valid, test = (
        graph.with_triples(before[data.known.contains(before)], now[~old.contains(now)]).triples
        for before, now in ((valid, data.valid), (test, data.test))
    )
    rest = graph.with_triples(facts).without(np.concatenate([valid, test]))
    splits = {"train": rest.triples, "valid": valid, "test": test}
    frames = {name: graph.to_pandas(triples) for name, triples in splits.items()}
    return replace(Dataset.from_frames(frames, name=data.name), self_split=True).described(graph.entities.to_frame())


@torch.no_grad()
def inherit(model: Model, settings: Settings, graph: KnowledgeGraph, earlier: Model, old: KnowledgeGraph) -> None:
    """Copies the earlier weights. Rows of entities and relations go by name, and new names keep their fresh rows."""
    sizes = graph.num_entities, graph.num_relations
    with torch.device("meta"):
        # An axis belongs to entities or relations if it grows with their number.
        more_entities = model.create(sizes[0] + 1, sizes[1], settings).state_dict()
        more_relations = model.create(sizes[0], sizes[1] + 1, settings).state_dict()
    entities, relations = old.entities.names.get_indexer(graph.entities.names), old.relations.ids(graph.relations.names)
    stored = earlier.state_dict()
    for name, target in model.state_dict().items():
        if not target.numel():  # found afresh in the new graph, as rules are
            continue
        if name not in stored:
            raise _misfit(name)
        source, axes = stored[name], []
        for axis, size in enumerate(target.shape):
            by_entity, by_relation = (grown[name].shape[axis] - size for grown in (more_entities, more_relations))
            blocks, rows, old_rows = (
                (1, entities, old.num_entities) if by_entity else (by_relation, relations, old.num_relations)
            )
            rest = size - blocks * len(rows)
            if source.shape[axis] != blocks * old_rows + rest:
                raise _misfit(name)
            by_name = [np.where(rows < 0, -1, rows + block * old_rows) for block in range(blocks)]
            axes.append(np.concatenate([*by_name, blocks * old_rows + np.arange(rest)]))
        kept = [np.flatnonzero(rows >= 0) for rows in axes]
        target.numpy()[np.ix_(*kept)] = source.cpu().numpy()[np.ix_(*(rows[rows >= 0] for rows in axes))]


def _misfit(name: str) -> KGError:
    return KGError(
        f"The earlier run's weights ({name}) do not fit these settings. Keep its sizes, or train from the start."
    )
