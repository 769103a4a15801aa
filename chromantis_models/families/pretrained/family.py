"""The family `pretrained`, and its settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import MIN_FORECAST_WEEKS, Problem
from chromantis_models.core.recipe import Part, Recipe
from chromantis_models.families.pretrained.weight_files import SHIPPED_WEIGHTS, digest_of, weight_files
from chromantis_models.families.protocol import Family, Predictor, Progress, Task

if TYPE_CHECKING:
    import torch

    from chromantis_models.revisions.jobs import Job


class TuningChoices(Part):
    """Tuning the pretrained networks on the home's own data."""

    tuning_steps: int = Field(1200, ge=0, le=100_000)
    """For six targets with 180 weeks of history; less data gets fewer. With 0, the networks stay as they are."""
    tuning_rate: float = Field(2e-3, gt=0, le=1)
    """The learning rate of the networks that move most. Others get down to a twentieth of it."""
    pretrained_weights: str | None = None
    """The folder into which `chromantis pretrain` wrote them. By default, those in the package."""


class PretrainedRecipe(TuningChoices, Recipe):
    """Small networks that have learned from many epidemics, tuned on the fold."""

    fewest_weeks = MIN_FORECAST_WEEKS

    family: str = "pretrained"

    @property
    def weights_folder(self) -> Path:
        """Where the weights of each cutoff lie."""
        return Path(self.pretrained_weights) if self.pretrained_weights else SHIPPED_WEIGHTS

    def require_inputs(self) -> None:
        """Refuse a folder that holds no weights."""
        if not weight_files(self.weights_folder):
            raise ChromantisError(
                f"{self.weights_folder} holds no pretrained weights. "
                "Make them with `chromantis pretrain --out`, or take `pretrained_weights` out of the recipe."
            )

    def training_choices(self, problem: Problem) -> dict[str, Any]:
        """The settings that a fit depends on, with the content of the weights in place of their folder."""
        return super().training_choices(problem) | {"pretrained_weights": digest_of(self.weights_folder)}


class Pretrained(Family[PretrainedRecipe]):
    """A fit takes the newest weights from before its fold, so it never has hindsight."""

    recipe = PretrainedRecipe
    version = 1

    @staticmethod
    def predictor(**fields: Any) -> Predictor[PretrainedRecipe]:
        """A tuned committee with these fields."""
        from chromantis_models.families.pretrained.tuning import TunedCommittee

        return TunedCommittee(**fields)

    def tasks(self, jobs: Mapping[int, Job[PretrainedRecipe]], device: torch.device, workers: int) -> Iterator[Task]:
        """One task for each seed, whose networks are a stack."""
        from chromantis_models.families.pretrained.tuning import tune

        def task_of(number: int, seed: int) -> Task:
            def task(progress: Progress) -> list[tuple[int, Predictor[Any]]]:
                return [(number, tune(jobs[number], seed, device, progress))]

            return task

        return (task_of(number, seed) for number, job in jobs.items() for seed in job.seeds)
