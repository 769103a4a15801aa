"""From a model's outputs for a round's examples to its forecasts."""

import numpy as np
import torch
from torch import Tensor

from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, Panel
from chromantis_models.examples.batch import Batch
from chromantis_models.examples.choices import ExampleRecipe
from chromantis_models.examples.tables import ExampleTables


class RoundExamples:
    """The examples of a panel's last week, for each seed and each version of its reports."""

    def __init__(self, panel: Panel, recipe: ExampleRecipe, scales: Array, windows: Array) -> None:
        """`windows` is (seed, version, signal, location, age)."""
        self.panel = panel
        self.seeds, self.versions = windows.shape[:2]
        tables = ExampleTables(panel, recipe, scales)
        self.layout = tables.layout
        self.batch: Batch = tables.given(np.full(self.versions, len(panel.values) - 1), windows)

    def forecasts(self, is_anchored: Tensor, quantiles: Tensor, paths: Tensor | None = None) -> list[list[Forecast]]:
        """The forecasts by seed and version.

        The tensors are (member, example, location, output, horizon, ...), in published units.
        """
        by_target = self._by_target(quantiles, is_anchored)
        paths_by_target = None if paths is None else self._by_target(paths, is_anchored)

        def forecast(*cell: int) -> Forecast:
            return Forecast.after(
                self.panel, by_target[cell], None if paths_by_target is None else paths_by_target[cell]
            )

        return [[forecast(seed, version) for version in range(self.versions)] for seed in range(self.seeds)]

    def _by_target(self, values: Tensor, is_anchored: Tensor) -> Array:
        """(seed, version, target, location, horizon, ...), and NaN for a series that has no history."""
        targets = self.panel.problem.targets
        has_history = self.panel.observed.sum(axis=0)[: len(targets), :, None, None] > 0
        largest = np.array([target.largest for target in targets], np.float32)[:, None, None, None]
        anchored = values.masked_fill(~is_anchored[..., None], torch.nan).cpu().numpy()
        return np.where(has_history, np.minimum(self.layout.by_target(anchored, self.seeds), largest), np.nan)
