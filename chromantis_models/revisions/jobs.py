"""What precedes a model's training: the error bank, stored histories and the correction model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
from torch import nn

from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.recipe import Recipe
from chromantis_models.core.threads import in_threads
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import one_thread_per_operation
from chromantis_models.examples.folds import Fold
from chromantis_models.revisions.bank import ErrorBank, build_bank
from chromantis_models.revisions.choices import RevisedRecipe
from chromantis_models.revisions.corrector import Corrector
from chromantis_models.revisions.crossfit import CrossFit
from chromantis_models.revisions.histories import (
    Finalized,
    Stored,
    artificial_histories,
    draw_histories,
    first_target_week,
    fresh_histories,
)

R = TypeVar("R", bound=Recipe)


@dataclass(frozen=True, eq=False)
class Correction:
    """One seed's correction model, and the training histories that it has corrected."""

    corrector: Corrector
    histories: Array | None  # (draw, origin, target, location, age) corrected out of fold, if the recipe wants them


@dataclass(frozen=True, eq=False)
class Job(Generic[R]):
    """Some seeds of one recipe on one fold, ready to train. Only a `RevisedRecipe` has a bank and corrections."""

    recipe: R
    fold: Fold
    seeds: Sequence[int]
    bank: ErrorBank | None = None
    corrections: Sequence[Correction] = ()  # one for each seed

    @property
    def panel(self) -> Panel:
        """All that the fit may learn from."""
        return self.fold.panel

    def with_seeds(self, seeds: Sequence[int]) -> Self:
        """The job for just some of its seeds."""
        corrections = [self.corrections[self.seeds.index(seed)] for seed in seeds] if self.corrections else ()
        return replace(self, seeds=seeds, corrections=corrections)

    def histories(self) -> nn.Module:
        """The source of training histories, for a stack with each seed's components in a row."""
        recipe = self.recipe
        if not isinstance(recipe, RevisedRecipe) or self.bank is None:
            return Finalized(self.panel)
        fresh = fresh_histories(self.panel, self.bank, recipe)
        if not recipe.history_correction:
            return fresh
        draws = np.stack([c.histories for c in self.corrections if c.histories is not None])
        return Stored(fresh, draws, first_target_week(self.panel), recipe.uncorrected_share)

    def training_histories(self, seed: int) -> Array:
        """(week, signal, location, age): each week's history, made to look as a forecast would have seen it."""
        weeks = np.arange(len(self.panel.values))
        return draw_histories(self.with_seeds([seed]).histories(), self.panel, weeks, Streams([seed], "histories"))[0]


def draw_stored_histories(recipe: RevisedRecipe, fold: Fold, bank: ErrorBank, seed: int) -> Array:
    """One seed's artificial histories (draw, origin, signal, location, age), from the first week with a target."""
    origins = np.arange(first_target_week(fold.panel), len(fold.panel.values))
    streams = Streams([f"{seed}/{draw}" for draw in range(recipe.history_draws)], "stored histories")
    return draw_histories(artificial_histories(fold.panel, bank, recipe), fold.panel, origins, streams)


def fit_correction(recipe: RevisedRecipe, fold: Fold, draws: Array | None, seed: int) -> Correction:
    """The seed's correction model. `draws` are its stored histories, if the recipe has any."""
    cross_fit = CrossFit(fold.panel, recipe, draws, seed)
    if not recipe.history_correction:
        return Correction(cross_fit.corrector(), None)
    assert draws is not None
    return Correction(cross_fit.corrector(), cross_fit.corrected(draws)[:, :, : len(fold.panel.problem.targets)].copy())


def prepare(recipe: R, fold: Fold, seeds: Sequence[int]) -> Job[R]:
    """The job, with all its stages made in memory and nothing stored."""
    job = Job(recipe, fold, seeds)
    if not isinstance(recipe, RevisedRecipe):
        return job
    revised, bank = recipe, build_bank(fold.panel, recipe, fold.reference)

    def correction(seed: int) -> Correction:
        draws = draw_stored_histories(revised, fold, bank, seed) if revised.stores_histories else None
        return fit_correction(revised, fold, draws, seed)

    if not revised.correction_depends_on_seed:
        return replace(job, bank=bank, corrections=[correction(seeds[0])] * len(seeds))
    with one_thread_per_operation():
        return replace(job, bank=bank, corrections=list(in_threads(correction, seeds)))
