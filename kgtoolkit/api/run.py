"""A trained model with its data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch

from kgtoolkit import io
from kgtoolkit.api import arguments, testing
from kgtoolkit.api.arguments import Candidates, Names
from kgtoolkit.api.binding import Binder, Triples
from kgtoolkit.api.devices import device_for
from kgtoolkit.errors import KGError, unknown_name
from kgtoolkit.evaluation import Metrics, Protocol, Side, calibration
from kgtoolkit.evaluation.classification import relation_thresholds
from kgtoolkit.evaluation.protocols import sample_rows
from kgtoolkit.graph import Dataset
from kgtoolkit.inference import answers, discovery, explanation
from kgtoolkit.inference.reasoner import Reasoner
from kgtoolkit.inference.rule_table import rule_table
from kgtoolkit.models import MODELS, Model, Settings, model_type
from kgtoolkit.notices import notify
from kgtoolkit.runs import Outcome, RunFolder
from kgtoolkit.runs.folder import history_frame
from kgtoolkit.training.checkpoints import Checkpoints


@dataclass(eq=False, repr=False)
class Run:
    """Comes from `train` or `load_run`.

    Calls that answer take `graph`, facts to reason over instead of the run's own, and `add`, further facts.
    The model is bound to the run's own graph once, however many queries follow.
    """

    model_name: str
    model: Model
    settings: Settings
    seed: int
    data: Dataset
    outcome: Outcome = field(default_factory=Outcome)
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    def __repr__(self) -> str:
        judged = f", validation MRR {self.validation['mrr']:.3f}" if self.validation else ""
        return f"Run({self.model_name} on {self.data.name!r}{judged})"

    @property
    def validation(self) -> Metrics | None:
        return self.outcome.record.validation

    @property
    def history(self) -> pd.DataFrame:
        return history_frame(self.outcome.record)

    @property
    def manifest(self) -> dict[str, Any]:
        return {"model": self.model_name, "settings": self.settings.to_dict(), "seed": self.seed}

    def evaluate(
        self,
        data: Any = None,
        *,
        protocol: Protocol = "full",
        side: Side = "both",
        split: Literal["test", "valid"] = "test",
        sample: int | None = None,
        candidates: Candidates | None = None,
        types: Names | None = None,
        negatives: Triples = None,
        calibration: bool = False,
        seed: int = 0,
    ) -> Metrics:
        """Filtered ranking of a split of the run's data, or of other `data`.

        `sample` takes that many of its triples. `negatives`, or those that the data set brings, add `accuracy`.
        `calibration` adds `ece`, the expected calibration error of the top ten answers.
        """
        if split not in ("test", "valid"):
            raise unknown_name("split", split, ("test", "valid"))
        scorer, bed = self.binder.test_bed(None if data is None else io.load(data, seed=self.seed))
        facts, wrong = bed.splits[split], bed.splits[f"{split}_negatives"]
        if not len(facts):
            raise KGError(f"This data has no {split} triples to evaluate.")
        wrong = wrong if negatives is None else arguments.known_triples(negatives, bed.graph)
        pool = arguments.limited(np.arange(bed.graph.num_entities), bed.graph.entities, candidates, types)
        seed = arguments.count("seed", seed, 0)
        ranked = sample_rows(facts, None if sample is None else arguments.count("sample", sample), seed)
        metrics = testing.ranking(scorer, bed, self.data, ranked, protocol, side, pool, seed) | {"split": split}
        if len(ranked) < len(facts):
            metrics |= {"sampled_from": len(facts), "seed": seed}
        if len(wrong):
            metrics |= testing.classification(scorer, bed, facts, wrong, self.outcome.thresholds, seed)
        if calibration:
            metrics |= testing.calibration_error(scorer, bed, facts, self.outcome.calibration, seed)
        return metrics

    def predict(
        self,
        head: str | None = None,
        relation: str | None = None,
        tail: str | None = None,
        *,
        queries: Triples = None,
        top: int = 10,
        include_known: bool = False,
        candidates: Candidates | None = None,
        types: Names | None = None,
        graph: Triples = None,
        add: Triples = None,
    ) -> pd.DataFrame:
        """The best answers for the slot left out, or for the `?` in each row of `queries`."""
        given = [name is not None for name in (head, relation, tail)]
        if sum(given) != (2 if queries is None else 0):
            raise KGError("Give two of head, relation and tail, and the third is filled in. Or give queries alone.")
        reasoner = self.reasoner(graph, add)
        entities, relations = reasoner.graph.entities, reasoner.graph.relations
        if queries is None:
            slots = zip((entities, relations, entities), (head, relation, tail), strict=True)
            asked = np.array([[-1 if name is None else vocabulary.id(name) for vocabulary, name in slots]])
        else:
            asked = answers.read_queries(reasoner, io.read_triples(queries, graph=reasoner.graph))
        pool = arguments.limited(reasoner.pool, entities, candidates, types)
        return answers.predict(reasoner, asked, arguments.count("top", top), pool, include_known)

    def score(self, triples: Triples, *, graph: Triples = None, add: Triples = None) -> pd.DataFrame:
        """One row out for each row in, in order."""
        reasoner = self.reasoner(graph, add)
        return answers.score(reasoner, io.read_triples(triples, graph=reasoner.graph))

    def explain(
        self, head: str, relation: str, tail: str, *, top: int = 5, graph: Triples = None, add: Triples = None
    ) -> explanation.Explanation:
        """The `top` paths behind a triple's score."""
        reasoner = self.reasoner(graph, add)
        return explanation.explain(reasoner, reasoner.triple(head, relation, tail), arguments.count("top", top))

    def discover(
        self,
        top: int = 100,
        relation: Names | None = None,
        *,
        candidates: Candidates | None = None,
        types: Names | None = None,
        head_candidates: Candidates | None = None,
        head_types: Names | None = None,
        exhaustive: bool = False,
        graph: Triples = None,
        add: Triples = None,
    ) -> pd.DataFrame:
        """The best triples that the graph lacks. `candidates` and `types` limit their tails.

        Where there are too many to score, rules draw up a shortlist, unless `exhaustive`.
        """
        reasoner = self.reasoner(graph, add)
        entities, relations = reasoner.graph.entities, reasoner.graph.relations
        wanted = arguments.ids_or_all(relations, relation)
        heads = arguments.limited(reasoner.pool, entities, head_candidates, head_types)
        tails = arguments.limited(reasoner.pool, entities, candidates, types)
        return discovery.discover(reasoner, arguments.count("top", top), heads, wanted, tails, exhaustive)

    def rules(self, relation: Names | None = None, *, top: int | None = None, min_support: int = 2) -> pd.DataFrame:
        """The rules mined from the training facts, most confident first: where `body` holds, so does X `relation` Y."""
        reasoner, relations = self.reasoner(), self.data.graph.relations
        wanted = arguments.ids_or_all(relations, relation)
        return rule_table(
            reasoner.graph, reasoner.path_features.rules, wanted, top and arguments.count("top", top), min_support
        )

    def calibrate(self, negatives: Triples = None) -> "Run":
        """Fits probabilities on validation: to its top answers, as `train` does, or against false triples."""
        data = self.data.without_test()
        scorer, thresholds = self.binder.model.bind(data.graph), None
        if negatives is None:
            fitted = calibration.calibrate(scorer, data.valid, self.seed)
        else:
            wrong = arguments.known_triples(negatives, data.graph)
            if (true := data.known.contains(wrong)).any():
                raise KGError(
                    f"{true.sum():,} of the negatives are facts of the graph, such as row {true.argmax() + 1}."
                )
            fitted = calibration.calibrate_against(scorer, data.valid, wrong)
            thresholds = relation_thresholds(scorer, data.valid, wrong)
        if fitted is None:
            raise KGError("There are too few validation facts to calibrate on.")
        self.outcome = replace(self.outcome, calibration=fitted, thresholds=thresholds)
        vars(self).pop("_own_reasoner", None)
        return self

    def vectors(self, kind: Literal["entities", "relations"] = "entities") -> pd.DataFrame:
        """A row for each name, with its vector in the columns `v0`, `v1` and so on."""
        if kind not in ("entities", "relations"):
            raise unknown_name("kind", kind, ("entities", "relations"))
        tables = self.reasoner().scorer.vectors()
        if tables is None:
            raise KGError(f"This {self.model_name} run has no vectors. Train hogrn or a baseline for them.")
        names = getattr(self.data.graph, kind).to_frame()
        return names.join(pd.DataFrame(tables[kind == "relations"][: len(names)]).add_prefix("v"))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Writes a run folder. Only another run is ever replaced, and only with `overwrite`."""
        folder = RunFolder(path)
        folder.check_free(overwrite)
        home = self.checkpoints.folder and RunFolder(self.checkpoints.folder.parent)
        # A folder that has since been given another run no longer holds this one's checkpoints.
        checkpoints = self.checkpoints if not home or home.holds(self.manifest, self.data) else Checkpoints()
        with folder.locked():
            if checkpoints.folder == folder.checkpoints.folder:
                folder.write_model(self.model.state_dict(), self.outcome)
            else:
                folder.create(self.manifest, self.data, self.model.state_dict(), self.outcome)
                checkpoints.copy_to(folder.checkpoints)

    def reasoner(self, graph: Triples = None, add: Triples = None) -> Reasoner:
        if graph is None and add is None:
            return self._own_reasoner
        tables = (None if source is None else arguments.facts_table(source, self.data.graph) for source in (graph, add))
        return self.binder.reasoner(*tables)

    @cached_property
    def _own_reasoner(self) -> Reasoner:
        return self.binder.reasoner()

    @property
    def binder(self) -> Binder:
        if not self.outcome.record.has_model:
            raise KGError("This run stopped before its first epoch was done. Train it again with --resume.")
        return Binder(self.model_name, self.model, self.data, self.outcome.calibration)


def new_model(name: str, data: Dataset, settings: Settings) -> Model:
    """Sized for what training sees."""
    graph = data.without_test().graph
    return model_type(name).create(graph.num_entities, graph.num_relations, settings)


def open_run(folder: RunFolder) -> Run:
    with folder.reading():
        manifest, data, weights, outcome = folder.read()
        if manifest["model"] not in MODELS:
            raise KGError(
                f"The run in {folder.path} is of the model {manifest['model']!r}, which this kgtoolkit lacks."
                " Import the file that registers it, or upgrade."
            )
        settings = model_type(manifest["model"]).settings_type.from_saved(manifest["settings"])
        model = new_model(manifest["model"], data, settings)
        model.load_state_dict(weights)
        return Run(manifest["model"], model.eval(), settings, manifest["seed"], data, outcome, folder.checkpoints)


def load_run(path: str | Path, *, device: str | torch.device = "cpu") -> Run:
    """Opens a run folder. Nothing in one is a pickle, so this runs no code from it."""
    run = open_run(RunFolder(path))
    run.model.to(device_for(run.model_name, device))
    if run.outcome.record.stop is None and run.outcome.record.has_model:
        notify(f"The training of {path} has not finished. This is its best model so far.")
    return run
