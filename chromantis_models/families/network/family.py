"""The family `network`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from chromantis_models.families.network.recipe import NetworkRecipe
from chromantis_models.families.protocol import Family, Predictor, Task

if TYPE_CHECKING:
    import torch

    from chromantis_models.revisions.jobs import Job


class Networks(Family[NetworkRecipe]):
    """Neural networks. The seeds of all jobs that share a shape train as one stacked model."""

    recipe = NetworkRecipe
    version = 1

    @staticmethod
    def predictor(**fields: Any) -> Predictor[NetworkRecipe]:
        """A trained network with these fields."""
        from chromantis_models.families.network.predictor import NetworkPredictor

        return NetworkPredictor(**fields)

    def tasks(self, jobs: Mapping[int, Job[NetworkRecipe]], device: torch.device, workers: int) -> Iterator[Task]:
        """One task for each stack of seeds."""
        from chromantis_models.families.network.fitting import fit_stack, plan_stacks

        return (partial(fit_stack, stack, device) for stack in plan_stacks(jobs, device, workers))
