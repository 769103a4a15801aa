"""Several jobs' seeds as one model on one device."""

from collections.abc import Sequence

import numpy as np
import torch

from chromantis_models.core.panel import Array
from chromantis_models.engine.optimizer import Schedule
from chromantis_models.engine.streams import Streams
from chromantis_models.examples.feed import Feed, member_names
from chromantis_models.examples.layout import build_layout
from chromantis_models.examples.tables import ExampleTables
from chromantis_models.examples.transforms import fit_scales
from chromantis_models.families.network.model import Model
from chromantis_models.families.network.recipe import NetworkChoices, NetworkRecipe
from chromantis_models.families.network.stack_trainer import StackTrainer
from chromantis_models.families.protocol import Progress
from chromantis_models.revisions.jobs import Job

NetworkJob = Job[NetworkRecipe]


def shape_key(job: NetworkJob) -> str:
    """What decides the shapes of a job's networks. Jobs with equal keys can share a stack."""
    recipe, problem = job.recipe, job.fold.panel.problem
    layout = build_layout(recipe, problem)
    return repr(
        (
            recipe.choices(NetworkChoices),
            (recipe.history_weeks, recipe.features),
            (recipe.needs_validation_fit, recipe.pretraining_signal is None),
            (layout.signals.shape, layout.outputs, layout.covariates, layout.pathogens),
            problem.model_dump(include={"locations", "national", "coordinates", "horizons", "quantile_levels"}),
            (problem.strata, problem.within),
        )
    )


def schedule(recipe: NetworkRecipe, epochs: int) -> Schedule:
    """The recipe's learning rates and regularisation over that many epochs."""
    steps, decays = epochs * recipe.steps_per_epoch, recipe.schedule == "linear"
    return Schedule(steps, recipe.learning_rate, decays, recipe.weight_decay, recipe.gradient_clip)


class Stack:
    """The model and the feeds of several jobs' seeds. Members lie in the order job, seed, component."""

    def __init__(self, jobs: Sequence[NetworkJob], device: torch.device) -> None:
        self.jobs, self.device = jobs, device
        self.recipe, problem = jobs[0].recipe, jobs[0].fold.panel.problem
        self.components = build_layout(self.recipe, problem).components
        self.scales: list[Array] = [fit_scales(job.fold.panel) for job in jobs]
        self.members = [name for job in jobs for name in member_names(job.seeds, self.components)]
        self.recipes = [job.recipe for job in jobs for _ in range(len(job.seeds) * self.components)]
        self.epochs = [n for job in jobs for n in [job.recipe.epochs_for(job.panel)] * len(job.seeds) * self.components]
        self.feeds = [
            Feed(
                job.fold.panel,
                job.recipe,
                ExampleTables(job.fold.panel, job.recipe, scales),
                job.histories(),
                job.seeds,
                "examples",
            )
            for job, scales in zip(jobs, self.scales, strict=True)
        ]
        self.model = Model(self.recipe, problem, self.feeds[0].example(), self.members).to(device)

    def trainer(
        self, epochs: Sequence[int], feeds: Sequence[Feed] | None = None, bfloat16: bool | None = None
    ) -> StackTrainer:
        """A trainer for the stack. `epochs` has a count for each member."""
        noise = Streams(self.members, f"noise/{feeds is None}")
        schedules = [schedule(recipe, count) for recipe, count in zip(self.recipes, epochs, strict=True)]
        return StackTrainer(self.model, feeds or self.feeds, noise, schedules, bfloat16=bfloat16)

    def train(
        self, epochs: Sequence[int], phase: str, progress: Progress, feeds: Sequence[Feed] | None = None
    ) -> Array:
        """Train each member for its count of epochs, and return its mean loss in each: (member, epoch)."""
        trainer, last = self.trainer(epochs, feeds), np.array(epochs)
        for epoch in range(1, max(epochs) + 1):
            trainer.run(self.recipe.steps_per_epoch)
            trainer.save(last == epoch)
            trainer.go_on_with(last > epoch)
            progress(phase, epoch, max(epochs))
        trainer.restore()
        return trainer.losses.T.unflatten(1, (max(epochs), -1)).mean(-1).cpu().numpy()

    def members_of_seeds(self) -> list[tuple[int, int, slice]]:
        """For each seed: its job, its place among the job's seeds, and its members."""
        places = [(number, place) for number, job in enumerate(self.jobs) for place in range(len(job.seeds))]
        return [(*place, slice(i * self.components, (i + 1) * self.components)) for i, place in enumerate(places)]
