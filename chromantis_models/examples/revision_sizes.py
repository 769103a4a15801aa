"""How far reports were from their final values."""

import numpy as np

from chromantis_models.core.panel import Array, Panel, mean_observed, once_per_panel, trailing

FLOOR_SHARE_OF_PEAK = 0.05
RECENT_ROUNDS = 8
MOST_NAMED_LOCATIONS = 64


def location_flags(locations: int) -> Array:
    """One-hot flags (location, flag). With many locations there are none: a flag for each would outgrow the data."""
    return np.eye(locations, locations if locations <= MOST_NAMED_LOCATIONS else 0)


def season_peaks(panel: Panel) -> Array:
    """(week, signal, location): the largest value of that week's season, and at least one unit."""
    peaks = np.empty_like(panel.values)
    for season in np.unique(panel.seasons):
        weeks = panel.seasons == season
        peaks[weeks] = np.fmax(np.fmax.reduce(panel.values[weeks]), panel.resolution)
    return peaks


def error_floor(peak: Array, panel: Panel) -> Array:
    """Added to both sides of a ratio, so that a few cases more or less in a quiet week count for little."""
    return np.fmax(FLOOR_SHARE_OF_PEAK * peak, panel.resolution)


def mature_reports(panel: Panel, maturity_weeks: int) -> Array:
    """The reports whose later values have had time to settle."""
    reports = panel.reports.copy()
    reports[-maturity_weeks:] = np.nan
    return reports


def reporting_errors(panel: Panel, maturity_weeks: int) -> Array:
    """(origin, signal, location, age): log(report / final), and NaN where no real report is archived."""
    floor = error_floor(season_peaks(panel), panel)[..., None]
    final = trailing(panel.values, panel.reports.shape[-1])
    return np.log((mature_reports(panel, maturity_weeks) + floor) / (final + floor))


@once_per_panel
def recent_revisions(panel: Panel) -> Array:
    """(origin, signal, location, summary): how the last rounds' newest weeks had been revised by this round.

    The summaries are the mean, the mean size, the median and the latest. Each origin uses only its own and
    earlier reports. NaN where there are none.
    """
    origins = slice(panel.first_reported_origin, None)
    reports = panel.reports[origins]
    rounds = min(RECENT_ROUNDS, reports.shape[-1] - 1)
    first, since = trailing(reports[..., 0], rounds + 1)[..., 1:], reports[..., 1 : rounds + 1]
    floor = error_floor(np.fmax.reduce(reports, axis=-1), panel)[..., None]
    revisions = np.log((since + floor) / (first + floor))
    count = (~np.isnan(revisions)).sum(-1, keepdims=True)
    middle = np.concatenate([(count - 1) // 2, count // 2], -1)
    median = np.take_along_axis(np.sort(revisions), middle, -1).mean(-1)
    parts = [mean_observed(revisions, -1), mean_observed(abs(revisions), -1), median, revisions[..., 0]]
    summaries = np.full((*panel.values.shape, len(parts)), np.nan, np.float32)
    summaries[origins] = np.stack(parts, -1)
    return summaries
