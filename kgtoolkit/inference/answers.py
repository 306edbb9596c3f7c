"""Filling a triple's missing slot, and scoring whole triples."""

import numpy as np
import pandas as pd

from kgtoolkit.errors import KGError
from kgtoolkit.evaluation.ranks import best_in_rows, distinct_queries
from kgtoolkit.graph import COLUMNS, Ids, invert
from kgtoolkit.graph.triples import as_stored, expand_ranges, group_offsets, no_triples
from kgtoolkit.inference.reasoner import Reasoner, triple_ids
from kgtoolkit.io.columns import BLANK
from kgtoolkit.models import Scorer
from kgtoolkit.notices import notify, progress

Found = tuple[Ids, Ids, np.ndarray]  # for each answer: which query, the triple as stored, and its score

_TRIPLES_AT_ONCE = 2**16


def read_queries(reasoner: Reasoner, frame: pd.DataFrame) -> Ids:
    """Ids, with -1 in the slot that holds a question mark."""
    blank, ids = (frame[COLUMNS] == BLANK).to_numpy(bool), triple_ids(reasoner.graph, frame)
    for row in np.flatnonzero(blank.sum(1) != 1)[:1]:
        raise KGError(f"Query {row + 1} ({', '.join(frame[COLUMNS].iloc[row])}) needs a {BLANK} in exactly one slot.")
    for row, slot in np.argwhere((ids < 0) & ~blank)[:1]:
        vocabulary = reasoner.graph.relations if slot == 1 else reasoner.graph.entities
        try:
            vocabulary.id(frame[COLUMNS[slot]].iloc[row])
        except KGError as error:
            raise KGError(f"Query {row + 1}: {error}") from None
    return np.where(blank, -1, ids)


def predict(reasoner: Reasoner, queries: Ids, top: int, pool: Ids, include_known: bool) -> pd.DataFrame:
    """The best `top` answers to each row of `queries`, whose slot to fill holds -1."""
    found: list[Found] = [(np.empty(0, np.int64), no_triples(), np.empty(0, np.float32))]
    for fill, wanted in ((_fill_entities, queries[:, 1] >= 0), (_fill_relations, queries[:, 1] < 0)):
        if wanted.any():
            rows, triples, scores = fill(reasoner, queries[wanted], top, pool, include_known)
            found.append((np.flatnonzero(wanted)[rows], triples, scores))
    rows, triples, scores = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(rows, kind="stable")
    return reasoner.rows(triples[order], scores[order], query=rows[order])


def _fill_entities(reasoner: Reasoner, asked: Ids, top: int, pool: Ids, include_known: bool) -> Found:
    graph, found, done = reasoner.graph, [], 0
    queries, which = distinct_queries(np.where(asked[:, :1] < 0, invert(asked, graph.num_relations), asked))
    with progress("Predicting", len(queries)) as update:
        for batch, scores in reasoner.scorer.score_in_batches(queries):
            if not include_known:
                scores[graph.answers.answers(queries[batch])] = -np.inf
            rows, columns = best_in_rows(scores if len(pool) == graph.num_entities else scores[:, pool], top)
            found.append((batch[rows], pool[columns], scores[rows, pool[columns]]))
            update(done := done + len(batch))
    owners, answers, scores = map(np.concatenate, zip(*found, strict=True))
    offsets = group_offsets(owners, len(queries))
    rows, positions = expand_ranges(offsets[which], offsets[which + 1])
    picked = np.argsort(owners, kind="stable")[positions]
    triples = np.column_stack([queries[owners[picked]], answers[picked]])
    return rows, as_stored(triples, graph.num_relations), scores[picked]


def _fill_relations(reasoner: Reasoner, asked: Ids, top: int, pool: Ids, include_known: bool) -> Found:
    count, found = reasoner.graph.num_relations, []
    step = max(1, _TRIPLES_AT_ONCE // count)
    for start in range(0, len(asked), step):
        triples = asked[start : start + step].repeat(count, axis=0)
        triples[:, 1] = np.arange(len(triples)) % count
        scores = reasoner.scorer.score(triples)
        if not include_known:
            scores[reasoner.graph.answers.contains(triples)] = -np.inf
        rows, relations = best_in_rows(scores.reshape(-1, count), top)
        found.append((start + rows, triples[rows * count + relations], scores[rows * count + relations]))
    rows, triples, scores = map(np.concatenate, zip(*found, strict=True))
    return rows, triples, scores


def scores_in_order(scorer: Scorer, triples: Ids) -> np.ndarray:
    scores, order = np.empty(len(triples), np.float32), np.lexsort(triples[:, :2].T)
    step = _TRIPLES_AT_ONCE // (32 if scorer.costly else 1)
    with progress("Scoring", len(triples)) as update:
        for start in range(0, len(triples), step):
            batch = order[start : start + step]
            scores[batch] = scorer.score(triples[batch])
            update(start + len(batch))
    return scores


def score(reasoner: Reasoner, frame: pd.DataFrame) -> pd.DataFrame:
    """One row out for each row in. A row with a name that the graph lacks has no score, and its status says why."""
    triples = triple_ids(reasoner.graph, frame)
    known = np.flatnonzero((triples >= 0).all(1))
    scores = scores_in_order(reasoner.scorer, triples[known])
    rows = reasoner.rows(triples[known], scores).set_axis(known).reindex(range(len(frame)))
    if len(unknown := np.flatnonzero((triples < 0).any(1))):
        for column in rows.columns.intersection([*COLUMNS, "head_name", "tail_name"]):
            rows[column] = (
                rows[column].astype("string").fillna(frame[column.removesuffix("_name")].reset_index(drop=True))
            )
        statuses = rows["status"].to_numpy(object)
        statuses[unknown] = [f"unknown {COLUMNS[slot]}" for slot in triples[unknown].argmin(1)]
        rows["status"] = statuses
        notify(f"{len(unknown):,} of {len(frame):,} rows have a name that the graph lacks, and so no score.")
    return rows
