"""A panel as tables on the device, from which batches are gathered."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from chromantis_models.core.panel import Array, Panel, leading, trailing
from chromantis_models.core.weeks import days_from_christmas
from chromantis_models.engine.tensors import as_tensor, constant
from chromantis_models.examples.batch import Batch
from chromantis_models.examples.choices import ExampleRecipe
from chromantis_models.examples.layout import BLANK, build_layout
from chromantis_models.examples.revision_sizes import recent_revisions

PEAK_MEMORY_WEEKS = 104
PRELIMINARY_WEEKS = 2


def label_horizons(recipe: ExampleRecipe, horizons: tuple[int, ...]) -> tuple[int, ...]:
    """The reconstructed weeks come first, newest first: horizon -1 is the origin."""
    return (*range(-1, -1 - recipe.shape.reconstructed_weeks, -1), *horizons)


class ExampleTables(nn.Module):
    """A panel's labels, peaks, scales and weights by week, on the device."""

    def __init__(self, panel: Panel, recipe: ExampleRecipe, scales: Array, label_weeks: Array | None = None) -> None:
        """Only values in `label_weeks` serve as labels. By default, all do."""
        super().__init__()
        problem, weeks = panel.problem, panel.reports.shape[-1]
        self.layout = build_layout(recipe, problem)
        horizons = label_horizons(recipe, problem.horizons)
        labelled = panel.values if label_weeks is None else np.where(label_weeks[:, None, None], panel.values, np.nan)
        self.labels = constant(leading(labelled, horizons))
        # The window's own weeks stay out: their final values are not known at the origin.
        before_window = trailing(panel.values, PEAK_MEMORY_WEEKS)[..., weeks:]
        self.peak = constant(np.fmax.reduce(before_window, axis=-1)[..., None])
        self.revisions = constant(recent_revisions(panel))
        self.known_final = constant(np.isnan(panel.reports) | (np.arange(weeks) >= PRELIMINARY_WEEKS))
        self.days = constant([float(days_from_christmas(week)) for week in panel.weeks])
        self.scales, self.population = constant(scales), constant(panel.population)
        self.signals, self.is_blank = (
            constant(self.layout.signals.clip(min=0)),
            constant(self.layout.signals == BLANK),
        )
        self.is_secondary = constant(self.layout.is_secondary)
        self.identity = constant(self.layout.identity)
        self.weights = constant(_loss_weights(panel, recipe, horizons))

    def batch(self, origin: Tensor, group: Tensor, history: Tensor) -> Batch:
        """The examples at those origins and groups.

        `history` is (member, example, channel, location, age), for the signals of each example's group.
        """
        signals, outputs = self.signals[group], self.layout.outputs
        cell, blank = (origin[..., None], signals), self.is_blank[group][..., None, None]
        labels = self.labels[origin[..., None], signals[..., :outputs]].masked_fill(blank[:, :, :outputs], math.nan)
        by_channel = {
            "history": history.masked_fill(blank, math.nan),
            "known_final": self.known_final[cell].float(),
            "peak": self.peak[cell],
            "revisions": self.revisions[cell].masked_fill(blank, math.nan),
            "scales": self.scales[signals],
            "labels": labels,
            "weights": self.weights[signals[..., :outputs]],
        }
        return Batch(
            **{name: values.transpose(2, 3).contiguous() for name, values in by_channel.items()},
            population=self.population.expand(*origin.shape, -1),
            group=self.identity[group],
            is_secondary=self.is_secondary[group][:, :, None, :, None],
            days_from_christmas=self.days[origin],
            season_clock=self.days[origin],
        )

    def given(self, origins: Array, windows: Array) -> Batch:
        """Every target's example at each origin, from each seed's windows (seed, origin, signal, location, age)."""
        layout, seeds = self.layout, len(windows)
        seed, component, row, own_group = np.indices(
            (seeds, layout.components, len(origins), layout.target_groups // layout.components)
        ).reshape(4, seeds * layout.components, -1)
        group = component + own_group
        history = windows[seed[..., None], row[..., None], layout.signals[group]]
        return self.batch(as_tensor(origins[row]), as_tensor(group), as_tensor(history))

    def usable_share(self, panel: Panel) -> Array:
        """(origin, group): the share of locations at which an output has both a value and a future label."""
        has_label = torch.isfinite(self.labels[..., -len(panel.problem.horizons) :]).any(-1).cpu().numpy()
        outputs = self.layout.signals[:, : self.layout.outputs]
        return ((has_label & panel.observed)[:, outputs] & (outputs != BLANK)[..., None]).any(axis=2).mean(axis=-1)


def _loss_weights(panel: Panel, recipe: ExampleRecipe, horizons: tuple[int, ...]) -> Array:
    """(signal, location, horizon). An extra epidemic weighs what the target in its place would."""
    problem = panel.problem
    national = problem.scoring.national_weight if recipe.national_weight is None else recipe.national_weight
    count = len(problem.locations)
    by_location = np.ones(count)
    if apart := len(problem.scored_apart):
        by_location = np.where(problem.is_national, national * count / apart, (1 - national) * count / (count - apart))
    of_measure = {target.measure: target.weight for target in problem.targets}
    by_signal = [t.weight for t in problem.targets] + [of_measure.get(s.measure, 0.0) for s in problem.auxiliary]
    by_horizon = np.where(np.array(horizons) < 0, recipe.shape.reconstruction_weight, 1.0)
    return np.einsum("s,l,h->slh", by_signal, by_location, by_horizon)
