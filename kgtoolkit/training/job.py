"""What the stages of one training share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from kgtoolkit import team
from kgtoolkit.graph import Dataset
from kgtoolkit.models import Settings
from kgtoolkit.models.base import Trainable
from kgtoolkit.training.checkpoints import Checkpoints
from kgtoolkit.training.deadline import Deadline
from kgtoolkit.training.loop import Record, Trainer, Weights
from kgtoolkit.training.objectives import Objective


@dataclass(frozen=True)
class Job:
    """`data` has no test split. `publish` is given the whole model's best weights whenever there is news."""

    data: Dataset
    seed: int = 0
    deadline: Deadline = field(default_factory=Deadline)
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    publish: Callable[[Weights, Record], None] = lambda weights, record: None

    def within(self, share: float) -> "Job":
        """For a stage that may take that share of the time left."""
        return replace(self, deadline=self.deadline.share(share))

    def train(
        self, stage: str, part: Trainable, objective: Objective, settings: Settings, *, whole_model: bool = False
    ) -> Record:
        """Runs the loop on `part`, from the stage's checkpoint if there is one."""
        trainer = Trainer(part, objective, settings, self.seed)
        with team.in_agreement():
            restored = self.checkpoints.restore(stage, trainer)
        if not team.anyone(restored):
            team.by_leader(lambda: self.checkpoints.save(stage, trainer))

        def on_epoch(trainer: Trainer, whole_epoch: bool) -> None:
            if whole_epoch:
                self.checkpoints.save(stage, trainer)
            if whole_model:
                self.publish(trainer.best, trainer.record)

        return trainer.fit(self.deadline, lambda *news: team.by_leader(lambda: on_epoch(*news)))
