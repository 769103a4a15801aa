"""What precedes a network's training: the error bank, stored histories and the correction model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from chromantis_models.core.panel import Array
from chromantis_models.core.recipe import Recipe
from chromantis_models.core.threads import in_threads
from chromantis_models.engine.streams import Streams
from chromantis_models.engine.tensors import one_thread_per_operation
from chromantis_models.examples.folds import Fold
from chromantis_models.revisions.bank import ErrorBank, build_bank
from chromantis_models.revisions.corrector import Corrector
from chromantis_models.revisions.crossfit import CrossFit
from chromantis_models.revisions.histories import (
    Stored,
    artificial_histories,
    draw_histories,
    first_target_week,
    fresh_histories,
)


@dataclass(frozen=True, eq=False)
class Correction:
    corrector: Corrector
    histories: Array | None  # (draw, origin, target, location, age) corrected out of fold, if the recipe wants them


@dataclass(frozen=True, eq=False)
class Job:
    """Some seeds of one recipe on one fold, ready to train."""

    recipe: Recipe
    fold: Fold
    seeds: Sequence[int]
    bank: ErrorBank
    corrections: Sequence[Correction]  # one for each seed

    def histories(self) -> nn.Module:
        """The source of training histories, for a stack with each seed's components in a row."""
        fresh = fresh_histories(self.fold.panel, self.bank, self.recipe)
        if not self.recipe.history_correction:
            return fresh
        draws = np.stack([c.histories for c in self.corrections if c.histories is not None])
        return Stored(fresh, draws, first_target_week(self.fold.panel), self.recipe.uncorrected_share)


def draw_stored_histories(recipe: Recipe, fold: Fold, bank: ErrorBank, seed: int) -> Array:
    """(draw, origin, signal, location, age), from the first week with target data."""
    origins = np.arange(first_target_week(fold.panel), len(fold.panel.values))
    streams = Streams([f"{seed}/{draw}" for draw in range(recipe.history_draws)], "stored histories")
    return draw_histories(artificial_histories(fold.panel, bank, recipe), fold.panel, origins, streams)


def fit_correction(recipe: Recipe, fold: Fold, draws: Array | None, seed: int) -> Correction:
    cross_fit = CrossFit(fold.panel, recipe, draws, seed)
    if not recipe.history_correction:
        return Correction(cross_fit.corrector(), None)
    assert draws is not None
    return Correction(cross_fit.corrector(), cross_fit.corrected(draws)[:, :, : len(fold.panel.problem.targets)].copy())


def prepare(recipe: Recipe, fold: Fold, seeds: Sequence[int]) -> Job:
    """All the stages in memory, with nothing stored."""
    bank = build_bank(fold.panel, recipe, fold.reference)

    def correction(seed: int) -> Correction:
        draws = draw_stored_histories(recipe, fold, bank, seed) if recipe.stores_histories else None
        return fit_correction(recipe, fold, draws, seed)

    if not recipe.correction_depends_on_seed:
        return Job(recipe, fold, seeds, bank, [correction(seeds[0])] * len(seeds))
    with one_thread_per_operation():
        return Job(recipe, fold, seeds, bank, list(in_threads(correction, seeds)))
