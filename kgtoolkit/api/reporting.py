"""Measuring what a run's report shows, at a bounded cost."""

import math
from pathlib import Path

import numpy as np

from kgtoolkit import io
from kgtoolkit.api import arguments, testing
from kgtoolkit.api.run import Run, load_run
from kgtoolkit.errors import KGError
from kgtoolkit.evaluation import Protocol, calibration
from kgtoolkit.evaluation.breakdown import GROUPINGS, breakdown, query_table, reliability_bins
from kgtoolkit.evaluation.protocols import rank, sample_rows
from kgtoolkit.evaluation.ranks import SAMPLED_CANDIDATES
from kgtoolkit.files import atomic_write
from kgtoolkit.graph import COLUMNS, Dataset
from kgtoolkit.inference import discovery
from kgtoolkit.inference.answers import scores_in_order
from kgtoolkit.inference.explanation import explain
from kgtoolkit.inference.reasoner import Reasoner
from kgtoolkit.models import Scorer
from kgtoolkit.notices import progress
from kgtoolkit.reports.page import Accuracy, Discoveries, Findings, Reliability, render

# How many scores each part may take: of an ordinary scorer, then of a costly one.
_TO_RANK = (3 * 10**8, 50_000)
_TO_DISCOVER_ALL = (10**8, 20_000)
_TO_SHORTLIST = (50_000, 5_000)

_FEWEST_RANKED, _SECONDS_TO_CHECK, _MOST_COSTLY_ENTITIES = 200, 8, 10_000
_BEST_KEPT, _EACH_RELATION, _PATHS, _RULES, _RULES_EACH = 2_000, 5, 3, 200, 10


def report(run: Run | str | Path, path: str | Path | None = None, *, top: int = 25) -> Path:
    """Writes one HTML page about a run, with its `top` discoveries. By default it is RUN/report.html."""
    if path is None and isinstance(run, Run):
        raise KGError("Give the path of the page to write, such as report.html.")
    target, top = Path(path or f"{run}/report.html").expanduser(), arguments.count("top", top)
    run = run if isinstance(run, Run) else load_run(run)
    if target.suffix.lower() not in (".html", ".htm"):
        raise KGError(f"A report is an HTML page, so its name must end in .html, and {target} does not.")
    with atomic_write(target) as scratch:
        scratch.touch()  # so that a path that cannot be written fails before the work
        scratch.write_text(render(_findings(run, top)), encoding="utf-8")
    return target


def _findings(run: Run, top: int) -> Findings:
    # A model that cannot answer about an inference graph is shown without a test.
    testable = run.model.handles_new_entities or not run.data.inference
    bed = run.binder.test_bed(None) if testable and len((run.data.inference or run.data).test) else None
    return Findings(
        manifest=run.manifest,
        record=run.outcome.record,
        data=io.inspect(run.data),
        accuracy=_accuracy(*bed, run.data) if bed else None,
        reliability=_reliability(bed, run.outcome.calibration),
        rules=run.rules(top=50 * _RULES).groupby("relation").head(_RULES_EACH).head(_RULES),
        uses_rules=run.reasoner().scorer.features is not None,
        discoveries=_discoveries(run.reasoner(), top),
    )


def _accuracy(scorer: Scorer, bed: Dataset, trained_on: Dataset) -> Accuracy:
    budget, candidates = _TO_RANK[scorer.costly], bed.graph.num_entities
    protocol: Protocol = "full"
    if scorer.costly and 2 * len(bed.test) * candidates > budget and candidates > SAMPLED_CANDIDATES:
        protocol, candidates = "sampled", SAMPLED_CANDIDATES
    triples = sample_rows(bed.test, max(_FEWEST_RANKED, budget // (2 * candidates)), 0)
    ranking = rank(scorer, triples, bed.known, protocol)
    queries, counts = query_table(bed.graph, ranking), testing.triple_counts(bed, trained_on, triples)
    metrics = ranking.metrics | counts | {"sampled_from": len(bed.test)}
    return Accuracy(metrics, {key: breakdown(queries, key) for key in GROUPINGS})


def _reliability(bed: tuple[Scorer, Dataset] | None, fitted: calibration.Calibration | None) -> Reliability | str:
    if fitted is None:
        return "This run is not calibrated, so it gives scores alone. Calibrating takes validation facts."
    if bed is None or not len(facts := bed[1].test[~bed[1].graph.answers.contains(bed[1].test)]):
        return "There are no unseen test facts to check the probabilities on."
    scorer, wrong = bed[0], bed[1].test_negatives
    if fitted.meaning == calibration.AGAINST_NEGATIVES:
        if not len(wrong):
            return "The probabilities were fitted against false triples, and the test has none to check them on."
        scores, true = scorer.score(np.concatenate([facts, wrong])), np.repeat([True, False], [len(facts), len(wrong)])
    elif scorer.costly and scorer.graph.num_entities > _MOST_COSTLY_ENTITIES:
        return f"With over {_MOST_COSTLY_ENTITIES:,} entities, this model is too slow to check them here."
    else:
        scores, true = calibration.top_answers(scorer, facts, 0, _SECONDS_TO_CHECK)
    given = fitted(scores)
    return Reliability(
        reliability_bins(given, true), calibration.expected_calibration_error(given, true), fitted.meaning
    )


def _discoveries(reasoner: Reasoner, top: int) -> Discoveries:
    """Among the triples that rules favour, which have reasons to show and are far more often true than the highest
    scores of all. A few of each relation, since the best are often of one.
    """
    graph, scorer, pool = reasoner.graph, reasoner.scorer, reasoner.pool
    relations, size = np.arange(graph.num_relations), min(max(len(graph), _BEST_KEPT), _TO_SHORTLIST[scorer.costly])
    triples = discovery.rule_shortlist(reasoner, pool, relations, pool, max(top, size))
    scored, possible = len(triples), len(pool) ** 2 * len(relations)
    if scored < top and possible <= _TO_DISCOVER_ALL[scorer.costly]:
        scored, rows = possible, discovery.discover(reasoner, max(top, _BEST_KEPT), pool, relations, pool, True)
    else:
        rows = reasoner.rows(triples, scores_in_order(scorer, triples)).nlargest(max(top, _BEST_KEPT), "score")
    each = max(_EACH_RELATION, math.ceil(top / max(1, rows["relation"].nunique())))
    chosen, explanations = rows.groupby("relation").head(each).head(top), []
    with progress("Explaining", len(chosen)) as update:
        for names in chosen[COLUMNS].itertuples(index=False):
            explanations.append(explain(reasoner, reasoner.triple(*names), _PATHS))
            update(len(explanations))
    return Discoveries(explanations, scored, possible, each)
