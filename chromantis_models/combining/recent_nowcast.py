"""Horizon -1 from how the last rounds' first reports have been revised so far. It needs no fit, and no torch."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chromantis_models.combining.mixtures import mix
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.offsets import log_offsets
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.weeks import WEEK

ROUNDS = 26
OWN_ROUNDS = 4  # with fewer, a target leans on the others of its measure and unit
POOLED_PRIOR_ROUNDS = 4
WIDENING = 1.25  # of the spread about the median, for the revisions that are still to come
LARGEST_REVISION = np.log(4)  # a larger one mended a broken report, and says little about the next


def pooled_nowcast(panel: Panel, fitted: Sequence[Forecast] = ()) -> Forecast:
    """Horizon -1 of the panel's targets: half from the `fitted` nowcasts, and half from the recent revisions.

    A fit knows only the revisions before its cutoff. A series that neither has seen revised stays as reported.
    """
    recent = recent_nowcast(panel)
    pooled = mix([mix(fitted), recent]) if fitted else recent
    reported = panel.values[-1, : len(pooled.quantiles), :, None, None]
    return replace(pooled, quantiles=np.where(np.isnan(pooled.quantiles), reported, pooled.quantiles))


def recent_nowcast(panel: Panel) -> Forecast:
    """The newest report, moved by its target's recent revisions at the size that is usual for its location.

    A series is omitted if it lacks the newest week, or if its target shows no revision.
    """
    problem = panel.problem.model_copy(update={"horizons": (-1,)})
    targets, offset = problem.targets, log_offsets(panel)
    past = slice(-1 - ROUNDS, -1)
    revisions = np.log((panel.values[past] + offset) / (panel.reports[past, ..., 0] + offset))
    revisions = revisions.clip(-LARGEST_REVISION, LARGEST_REVISION)
    changes = np.full((len(targets), len(problem.locations), len(problem.quantile_levels)), np.nan)
    for index, target in enumerate(targets):
        has_enough = np.isfinite(revisions[:, index]).any(axis=1).sum() >= OWN_ROUNDS
        alike = [(other.measure, other.unit) == (target.measure, target.unit) for other in targets]
        known = revisions[:, [index] if has_enough else np.flatnonzero(alike)]
        # Rounds from before a source began to revise would make it look steadier than it is.
        if (is_revised := np.nan_to_num(known).any(axis=(1, 2))).any():
            known = known[is_revised.argmax() :].reshape(-1, len(problem.locations))
            changes[index] = _quantiles_by_location(known, problem.quantile_levels)
    reported = panel.values[-1, : len(targets), :, None]
    quantiles = np.maximum(reported + (reported + offset[: len(targets), :, None]) * np.expm1(changes), 0)
    largest = np.array([target.largest for target in targets])[:, None, None]
    return Forecast(problem, panel.last_week + WEEK, np.minimum(quantiles, largest).astype(np.float32)[:, :, None])


def _quantiles_by_location(revisions: Array, levels: tuple[float, ...]) -> Array:
    """(round, location) to (location, level). All locations share one shape, which few rounds could not show."""
    sizes = abs(revisions)
    rounds = np.isfinite(sizes).sum(axis=0)
    size = (np.nansum(sizes, axis=0) + POOLED_PRIOR_ROUNDS * np.nanmean(sizes)) / (rounds + POOLED_PRIOR_ROUNDS)
    shape = np.nanquantile(revisions / size, levels)
    median = shape[levels.index(0.5)]
    return (size[:, None] * (median + WIDENING * (shape - median))).clip(-LARGEST_REVISION, LARGEST_REVISION)
