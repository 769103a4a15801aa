"""The family `chronos2`: forecasts from pretrained weights, with no training."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from chromantis_models.combining.tails import with_believable_tails
from chromantis_models.core.forecast import Forecast, interpolate_quantiles
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.problem import Problem
from chromantis_models.families.chronos2 import weights
from chromantis_models.families.chronos2.recipe import Chronos2Recipe
from chromantis_models.families.protocol import Family, Predictor, stored_facts

LARGEST_GROUP = 128  # attention within a group grows with its square, and its makers advise about 100 series


@dataclass(frozen=True, eq=False)
class Chronos2Predictor(Predictor[Chronos2Recipe]):
    """Reads its weights when it first forecasts. They are too large to be held in `files`."""

    stored_in: Path | None = None  # a saved fit has its own copy of the weights, and needs no other

    @property
    def folder(self) -> Path:
        """The folder of the weights."""
        return self.stored_in or self.recipe.weights_folder()

    def forecast(self, panel: Panel) -> Forecast:
        """Quantiles for each series that has a value in the context. The model skips the weeks that have none."""
        problem, horizons = panel.problem, list(panel.problem.horizons)
        history = np.moveaxis(panel.target_values[-self.recipe.context_weeks :], 0, -1) ** self.recipe.power
        is_observed = ~np.isnan(history)
        has_history = np.asarray(is_observed.any(-1))
        history = history[..., is_observed.any(axis=(0, 1)).argmax() :]
        quantiles = np.full((*history.shape[:2], len(horizons), len(problem.quantile_levels)), np.nan, np.float32)
        if groups := list(groups_of(problem, has_history, self.recipe.group)):
            pipeline = weights.pipeline_in(self.folder)
            inputs = [history[group] for group in groups]
            answers = pipeline.predict(inputs, prediction_length=horizons[-1] + 1, batch_size=LARGEST_GROUP)
            for group, answer in zip(groups, answers, strict=True):
                theirs = np.sort(answer.numpy().swapaxes(1, 2)[:, horizons])
                ours = interpolate_quantiles(theirs, tuple(pipeline.quantiles), np.array(problem.quantile_levels))
                quantiles[group] = np.sort(np.maximum(ours, 0) ** (1 / self.recipe.power))
        return with_believable_tails(Forecast.after(panel, quantiles), panel)

    def save(self, folder: Path) -> None:
        """Write the fit with a copy of the weights, once they are known to load."""
        source = self.folder
        weights.pipeline_in(source)
        for name in weights.FILES:
            shutil.copyfile(source / name, folder / name)
        super().save(folder)


def groups_of(problem: Problem, has_history: Array, group: str) -> Iterator[tuple[Array, Array]]:
    """The targets and locations of the series in each group. One that is too large is dealt out by location."""
    targets, locations = np.nonzero(has_history)
    pathogens = np.array([target.pathogen for target in problem.targets])
    labels = {"pathogen": pathogens[targets], "location": locations, "series": np.arange(len(targets))}[group]
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        places = np.unique(locations[members], return_inverse=True)[1]
        hands = places % -(-len(members) // LARGEST_GROUP)
        for hand in np.unique(hands):
            yield targets[members[hands == hand]], locations[members[hands == hand]]


class Chronos2(Family[Chronos2Recipe]):
    """Chronos-2. There is nothing to fit."""

    recipe = Chronos2Recipe
    predictor = Chronos2Predictor

    def load(self, folder: Path) -> Chronos2Predictor:
        """The predictor that forecasts with the weights in the fit's own folder."""
        facts = stored_facts(folder)
        recipe, problem = self.recipe.from_stored(facts["recipe"]), Problem.from_stored(facts["problem"])
        return Chronos2Predictor(recipe, problem, facts["seed"], provenance=facts["provenance"], stored_in=folder)
