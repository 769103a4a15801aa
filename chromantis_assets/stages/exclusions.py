"""Hiding from a round what the user has excluded."""

from dataclasses import replace

import numpy as np

from chromantis_assets.storage.overrides import Override
from chromantis_models.core.masks import without_cells
from chromantis_models.core.panel import Array, Panel, trailing
from chromantis_models.core.problem import Problem


def excluded_series(problem: Problem, overrides: tuple[Override, ...]) -> Array:
    """(target, location): whether the whole series is excluded."""
    return np.array(
        [
            [any(entry.covers(target.name, location) for entry in overrides) for location in problem.locations]
            for target in problem.targets
        ]
    )


def with_overrides(panel: Panel, overrides: tuple[Override, ...]) -> Panel:
    """The panel without the excluded values, nor any earlier report of them."""
    for entry in overrides:
        hidden = panel.cells(entry.week, entry.target, entry.location)
        # The user's reason takes the place of the screen's.
        others = tuple(mask for mask in panel.masks if not entry.covers(mask.signal, mask.location, mask.week))
        reason = entry.stated_reason
        masks = (*others, *(replace(mask, reason=reason) for mask in panel.masks if mask not in others))
        reports = np.where(trailing(hidden.astype(np.float32), panel.reports.shape[-1]) == 1, np.nan, panel.reports)
        panel = without_cells(replace(panel, reports=reports, masks=masks), hidden, reason)
    return panel
