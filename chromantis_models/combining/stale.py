"""Series that have stopped reporting.

A model has learned from few windows that end weeks early, and answers them wildly. So it is shown an estimate of the
missing weeks instead, and its forecast is widened by how far that estimate may be off.
"""

from dataclasses import dataclass, replace

import numpy as np

from chromantis_models.core.forecast import Forecast, normal_scores
from chromantis_models.core.offsets import log_offsets
from chromantis_models.core.panel import Array, Panel, mean_observed

STALE_FROM_WEEKS = 3  # missing, beyond the signal's lag
ABANDONED_FROM_WEEKS = 12  # missing at every location
DEPARTURE_KEPT_EACH_WEEK = 0.9
PRIOR_SD, PRIOR_WEEKS = 0.7, 8  # of the log departure; a short history says little about it


@dataclass(frozen=True, eq=False)
class Bridge:
    """A panel whose stale targets are carried on to the present."""

    panel: Panel
    sd: Array  # (target, location): of the log of the newest estimate; zero where nothing is estimated

    def widened(self, forecast: Forecast, seed: int = 0) -> Forecast:
        """A forecast from the bridged panel, with the estimates' uncertainty added to its own."""
        if not self.sd.any():
            return forecast
        sd, offset = self.sd[..., None, None], log_offsets(self.panel)[: len(self.sd), :, None, None]

        def moved(values: Array, log_change: Array) -> Array:
            estimated = np.maximum((values + offset) * np.exp(log_change) - offset, 0)
            return np.where(sd > 0, estimated, values).astype(values.dtype)

        own = np.log((forecast.quantiles + offset) / (forecast.median[..., None] + offset))
        scores = normal_scores(forecast.problem.quantile_levels)
        quantiles = moved(forecast.quantiles, np.sign(scores) * np.hypot(own, sd * scores) - own)
        paths = forecast.paths
        if paths is not None:
            generator = np.random.default_rng([seed, self.panel.last_week.toordinal()])
            paths = moved(paths, sd * generator.standard_normal((*self.sd.shape, 1, paths.shape[-1])))
        return replace(forecast, quantiles=np.sort(quantiles), paths=paths)


def bridge_stale_series(panel: Panel, stale_from_weeks: int = STALE_FROM_WEEKS) -> Bridge:
    """The panel with estimates for the weeks that its stale targets lack.

    Each stale series follows a guide, while its last departure from the guide fades to its usual one. A target that no
    location has reported for months is left as it is.
    """
    targets = panel.problem.targets
    lags = np.array([[target.lag] for target in targets])
    observed = panel.observed[:, : len(targets)]
    missing = np.where(observed.any(axis=0), observed[::-1].argmax(axis=0) - lags, np.inf)
    is_fresh = missing < stale_from_weeks
    is_stale = ~is_fresh & np.isfinite(missing) & (missing + lags < ABANDONED_FROM_WEEKS).any(axis=1, keepdims=True)
    sd = np.zeros(missing.shape)
    if not is_stale.any():
        return Bridge(panel, sd)
    values, offsets = panel.values.copy(), log_offsets(panel)
    logs = np.log(values + offsets)
    for target, location in np.argwhere(is_stale):
        guide = _guide(panel, logs, is_fresh, target, location)
        departures = logs[:, target, location] - guide
        reported = np.flatnonzero(observed[:, target, location])
        # Beside a guide, a zero says little of a series' size: it is a quiet week, or an earlier outage.
        positive = np.flatnonzero(panel.values[:, target, location] > 0)
        telling = positive if guide.any() and len(positive) >= PRIOR_WEEKS else reported
        weeks = reported[-1] + 1 + np.arange(int(missing[target, location]))
        known, kept = departures[telling], DEPARTURE_KEPT_EACH_WEEK ** (weeks - telling[-1])
        estimates = np.exp(guide[weeks] + known.mean() + kept * (known[-1] - known.mean()))
        values[weeks, target, location] = np.maximum(estimates - offsets[target, location], 0)
        variance = (len(known) * known.var() + PRIOR_WEEKS * PRIOR_SD**2) / (len(known) + PRIOR_WEEKS)
        sd[target, location] = np.sqrt(variance * (1 - kept[-1] ** 2))
    return Bridge(replace(panel, values=values), sd)


def _guide(panel: Panel, logs: Array, is_fresh: Array, target: int, location: int) -> Array:
    """(week,) logs: the target where it is still reported, or else the pathogen's other measures here, or else flat."""
    problem, nesting = panel.problem, panel.nesting
    same_pathogen = np.array([other.pathogen == problem.targets[target].pathogen for other in problem.targets])
    for series in (
        logs[:, target, is_fresh[target] & (np.arange(len(nesting.parent)) == nesting.parent[location])],
        logs[:, target, is_fresh[target] & (nesting.stratum == nesting.stratum[location])],
        logs[:, target, is_fresh[target]],
        logs[:, np.flatnonzero(same_pathogen & is_fresh[:, location]), location],
    ):
        guide = mean_observed(series - mean_observed(series, 0), 1)
        weeks = np.flatnonzero(~np.isnan(guide))
        if panel.observed[weeks, target, location].any():
            return np.interp(np.arange(len(guide)), weeks, guide[weeks])
    return np.zeros(len(logs))
