"""A training's hold on its run folder."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

from kgtoolkit import team
from kgtoolkit.api.run import Run
from kgtoolkit.errors import KGError
from kgtoolkit.runs import Outcome, RunFolder
from kgtoolkit.training.loop import Record, Weights


def lock_if_occupied(folder: RunFolder, held: ExitStack, may_hold_run: bool) -> bool:
    if occupied := folder.holds_run:
        held.enter_context(folder.locked())
    folder.check_free(may_hold_run)
    return occupied


def lock_new(folder: RunFolder, held: ExitStack) -> None:
    held.enter_context(folder.locked())
    folder.check_free(overwrite=False)  # again, now that no other process can be writing


def figure(record: Record) -> float:
    return record.validation["mrr"] if record.validation else record.best_epoch


@dataclass
class Saving:
    """What a training writes to its folder, if it has one. Only the leader of a team writes."""

    folder: RunFolder | None
    saved: Record | None  # of the model in the folder, if that is this run's
    replaces: bool

    def begin(self, run: Run) -> None:
        if self.folder and self.saved:
            self.folder.write_manifest(run.manifest, run.data)
        elif self.folder and self.replaces:
            self.folder.begin(run.manifest, run.data)
        elif self.folder:
            self.folder.create(run.manifest, run.data, run.model.state_dict(), run.outcome)

    def publish(self, weights: Weights, record: Record) -> None:
        if self.saved is None or not self.saved.has_model or figure(record) > figure(self.saved):
            self.write(weights, Outcome(record))
        elif self.folder and team.leads():
            self.folder.write_history(record)

    def write(self, weights: Weights, outcome: Outcome) -> None:
        if self.folder and team.leads() and outcome.record.has_model:
            self.folder.write_model(weights, outcome)
            self.saved = replace(outcome.record)

    def give_up(self, error: KGError) -> None:
        """If nothing was learned, the corrected command may use the same folder. After a full disk, --resume may."""
        if self.folder and team.leads() and not (self.saved or self.replaces or isinstance(error.__cause__, OSError)):
            self.folder.clear()
