"""A run's test figures."""

import numpy as np

from kgtoolkit import evaluation
from kgtoolkit.errors import KGError
from kgtoolkit.evaluation import Metrics, Protocol, Side
from kgtoolkit.evaluation.calibration import Calibration, expected_calibration_error, top_answers
from kgtoolkit.evaluation.classification import accuracy, relation_thresholds
from kgtoolkit.graph import Dataset, Ids
from kgtoolkit.inference.reasoner import triple_ids
from kgtoolkit.models import Scorer
from kgtoolkit.sampling.negatives import corrupt_tails


def ranking(
    scorer: Scorer,
    bed: Dataset,
    trained_on: Dataset,
    triples: Ids,
    protocol: Protocol,
    side: Side,
    pool: Ids,
    seed: int,
) -> Metrics:
    metrics = evaluation.evaluate(scorer, triples, bed.known, protocol, side, candidates=pool, seed=seed)
    return metrics | triple_counts(bed, trained_on, triples)


def triple_counts(bed: Dataset, trained_on: Dataset, triples: Ids) -> Metrics:
    """With those that flatter the figures or hold them down."""
    as_trained = triple_ids(trained_on.graph, bed.graph.to_pandas(triples))
    in_train = trained_on.graph.answers.contains(as_trained) & (as_trained >= 0).all(1)
    return {
        "triples": len(triples),
        "unseen_entity_triples": int((bed.graph.degrees[triples[:, [0, 2]]] == 0).any(1).sum()),
        "triples_in_train": int((in_train | bed.graph.answers.contains(triples)).sum()),
    }


def classification(
    scorer: Scorer, bed: Dataset, facts: Ids, negatives: Ids, thresholds: list[float] | None, seed: int
) -> Metrics:
    """Thresholds come from validation alone: from its negatives, or else from its facts with random tails."""
    source = "the run's calibration"
    if thresholds is None:
        if not len(bed.valid):
            raise KGError("Accuracy needs validation facts to set a threshold, and this data has none.")
        wrong, source = bed.valid_negatives, "validation negatives"
        if not len(wrong):
            known, pool = bed.graph.index(bed.train, bed.valid), np.flatnonzero(bed.graph.degrees)
            wrong, source = corrupt_tails(bed.valid, known, pool, np.random.default_rng(seed)), "random negatives"
        thresholds = relation_thresholds(scorer, bed.valid, wrong)
    return {
        "accuracy": accuracy(scorer, facts, negatives, thresholds),
        "negatives": len(negatives),
        "thresholds": source,
    }


def calibration_error(scorer: Scorer, bed: Dataset, facts: Ids, calibration: Calibration | None, seed: int) -> Metrics:
    if calibration is None:
        raise KGError("This run is not calibrated. Run `kgtoolkit calibrate` on it first.")
    facts = facts[~bed.graph.answers.contains(facts)]
    scores, true = top_answers(scorer, facts, seed)
    return {"ece": expected_calibration_error(calibration(scores), true), "ece_answers": len(true)}
