"""Tuning the pretrained networks on a fold, and forecasting with them."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch

from chromantis_models.core.forecast import Forecast, interpolate_quantiles
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.pretrained import pretraining
from chromantis_models.families.pretrained.committee import LEVELS, NETWORKS, Committee, train
from chromantis_models.families.pretrained.epidemics import MEMORY_WEEKS, Epidemic
from chromantis_models.families.pretrained.family import PretrainedRecipe
from chromantis_models.families.pretrained.rows import Drawing, Rows, drawn_rows, live_rows
from chromantis_models.families.pretrained.weight_files import newest_cutoff, read_weights
from chromantis_models.families.protocol import Predictor, Progress
from chromantis_models.revisions.development import with_developed_values
from chromantis_models.revisions.jobs import Job

WEIGHTS = "weights."  # begins the names of those arrays
WEEKS_FOR_ALL_STEPS, TARGETS_FOR_ALL_STEPS = 180, 6
ROWS_FOR_EACH_STEP = 100
EXTRA_SHARE, SPLICED_SHARE, HALF_LIFE_WEEKS = 0.25, 0.4, 156
SLOWEST_SHARE_OF_RATE = 0.05
LARGEST_LOG = 40


class TunedCommittee(Predictor[PretrainedRecipe]):
    """One seed's networks. Its arrays also hold the targets' `past`, since a round's panel has only two years."""

    @property
    def diverged(self) -> bool:
        """Whether a weight is no longer a number."""
        return not all(np.isfinite(values).all() for values in self._weights.values())

    @cached_property
    def _weights(self) -> dict[str, Array]:
        return {name.removeprefix(WEIGHTS): own for name, own in self.arrays.items() if name.startswith(WEIGHTS)}

    def forecast(self, panel: Panel) -> Forecast:
        """The forecast from the panel's reports, which it corrects itself."""
        problem, rows = panel.problem, _rows_to_forecast(self._with_past(with_developed_values(panel)), self.recipe)
        committee = Committee(rows.groups, problem.horizons, self.seed).holding(self._weights)
        changes = committee.change_quantiles(rows.features)
        logs = rows.start[:, None, None] + interpolate_quantiles(changes, LEVELS, np.array(problem.quantile_levels))
        values = np.sort(np.exp(logs.clip(max=LARGEST_LOG)) - rows.offset[:, None, None]).clip(min=0)
        by_series = np.empty((len(problem.targets), len(problem.locations), *values.shape[1:]), np.float32)
        by_series[:, np.concatenate(panel.nesting.by_stratum)] = values.reshape(by_series.shape)
        largest = np.array([target.largest for target in problem.targets])[:, None, None, None]
        return Forecast.after(panel, np.minimum(by_series, largest))

    def _with_past(self, panel: Panel) -> Panel:
        """The panel, led up to by the older weeks that the fit knew."""
        past, longer = self.arrays["past"], panel.between(panel.last_week - MEMORY_WEEKS * WEEK, panel.last_week)
        values = longer.values.copy()
        older = np.arange(len(values) - len(panel.values))
        weeks_back = (int(self.arrays["past_ends"][0]) - longer.weeks[0].toordinal()) // 7 - older
        known = (weeks_back >= 0) & (weeks_back < len(past))
        values[older[known], : past.shape[1]] = past[-1 - weeks_back[known]]
        return replace(longer, values=values)


def tune(job: Job[PretrainedRecipe], seed: int, device: torch.device, progress: Progress) -> TunedCommittee:
    """The seed's committee. With no weights from before the fold, it learns from the fold alone."""
    recipe, panel = job.recipe, job.panel
    committee = Committee(_rows_to_forecast(panel, recipe).groups, panel.problem.horizons, seed)
    if cutoff := newest_cutoff(recipe.weights_folder, job.fold.first_unseen_day):
        committee.starting_from(read_weights(recipe.weights_folder, cutoff))
        steps = round(recipe.tuning_steps * _share_of_steps(panel))
        rates = recipe.tuning_rate * np.geomspace(SLOWEST_SHARE_OF_RATE, 1, NETWORKS)
    else:
        steps, rates = recipe.tuning_steps, np.full(NETWORKS, pretraining.RATE)
    losses = []
    if parts := _rows_to_learn(panel, recipe, steps * ROWS_FOR_EACH_STEP, seed):
        losses.append(train(committee, Rows.joined(parts), steps, rates, seed, device, partial(progress, "tuning")))
    arrays = {WEIGHTS + name: values for name, values in committee.weights.items()}
    arrays |= {"past": panel.target_values[-MEMORY_WEEKS:], "past_ends": np.array([panel.last_week.toordinal()])}
    provenance = {"weights_cutoff": cutoff and str(cutoff)}
    return TunedCommittee(recipe, panel.problem, seed, arrays, losses=losses, provenance=provenance)


def _share_of_steps(panel: Panel) -> float:
    """One season's habits are soon overlearned, so the steps fall faster than the history shrinks."""
    weeks = np.isfinite(panel.target_values).any(axis=2).sum(axis=0)
    return min(weeks.mean() / WEEKS_FOR_ALL_STEPS, 1) ** 2 * min(len(weeks) / TARGETS_FOR_ALL_STEPS, 1) ** 0.5


def _by_stratum(panel: Panel, index: int, recipe: PretrainedRecipe) -> list[Epidemic]:
    """Strata differ in level and in timing, so a series' peers are those of its own."""
    epidemic = Epidemic.of(panel, index, recipe.covariates)
    return [epidemic.at(own) for own in panel.nesting.by_stratum]


def _rows_to_forecast(panel: Panel, recipe: PretrainedRecipe) -> Rows:
    """By target, stratum and location."""
    problem = panel.problem
    return Rows.joined(
        [
            live_rows(epidemic, problem.horizons).flagged(index, len(problem.signals))
            for index in range(len(problem.targets))
            for epidemic in _by_stratum(panel, index, recipe)
        ]
    )


def _rows_to_learn(panel: Panel, recipe: PretrainedRecipe, count: int, seed: int) -> list[Rows]:
    """The targets' rows, recent weeks most, with some of the extra epidemics' so that those are not forgotten."""
    problem, random = panel.problem, np.random.default_rng(seed)
    is_target = np.arange(len(problem.signals)) < len(problem.targets)
    is_extra = ~is_target & [signal.pathogen in recipe.extra_epidemics for signal in problem.signals]
    worth = np.sqrt(panel.observed.sum(axis=(0, 2)))
    worth[is_target] *= np.sqrt([target.weight for target in problem.targets])
    shares = sum(
        share * worth * kind / max((worth * kind).sum(), 1)
        for kind, share in ((is_target, 1 - EXTRA_SHARE), (is_extra, EXTRA_SHARE))
    )
    counts, parts = count * shares / np.sum(shares) / len(panel.nesting.by_stratum), []
    for index in map(int, np.flatnonzero(counts >= 1)):
        drawing = Drawing(problem.horizons, SPLICED_SHARE, 0, HALF_LIFE_WEEKS if is_target[index] else np.inf)
        for epidemic in _by_stratum(panel, index, recipe):
            drawn = drawn_rows(epidemic, int(counts[index]), drawing, random)
            parts += [part.flagged(index, len(problem.signals)) for part in drawn if len(part.features)]
    return parts
