"""Published values that a model must not believe."""

from dataclasses import replace

import numpy as np

from chromantis_models.panel import Array, Panel, trailing
from chromantis_models.weeks import WEEK

# A zero is false where this many cases were to be expected: chance alone almost never gives it.
IMPLAUSIBLE_EXPECTED_CASES = 12
FALSE_ZEROS_OF_AN_OUTAGE, OUTAGE_WEEKS = 2, 26
# A newest week below this share of its expectation is a partial report, given enough cases to tell.
IMPLAUSIBLE_DROP = 0.25
CASES_TO_JUDGE_A_DROP = 20


def apply_masks(panel: Panel) -> Panel:
    """Blank the problem's masked periods, the zeros that stand for missing reports, and partial newest reports."""
    weeks = np.array(panel.weeks)
    values = panel.values.copy()
    for index, signal in enumerate(panel.problem.signals):
        for period in signal.masked:
            values[(weeks >= period.first) & (weeks <= period.last), index] = np.nan
    values[false_zeros(replace(panel, values=values))] = np.nan
    values[-1][implausible_drops(replace(panel, values=values))] = np.nan

    final = trailing(values, panel.reports.shape[-1])
    zero_only_at_first = (panel.reports == 0) & (final > IMPLAUSIBLE_EXPECTED_CASES * _one_case(panel)[..., None])
    unusable = np.isnan(final) | zero_only_at_first | _is_no_real_round(panel)[..., None, None]
    return replace(panel, values=values, reports=np.where(unusable, np.nan, panel.reports))


def _is_no_real_round(panel: Panel) -> Array:
    """(origin, signal): the round's data was withdrawn, or it brought no new week."""
    reported = np.asarray(~np.isnan(panel.reports).all(axis=2))
    newest_week = np.where(reported.any(-1), np.arange(len(reported))[:, None] - reported.argmax(-1), -np.inf)
    nothing_new = newest_week <= np.concatenate([np.full_like(newest_week[:1], -np.inf), newest_week[:-1]])
    withdrawn = np.array([week + WEEK in panel.problem.withdrawn_rounds for week in panel.weeks])
    return nothing_new | withdrawn[:, None]


def false_zeros(panel: Panel) -> Array:
    """Zeros far below what the nation and the location's last positive week lead one to expect."""
    nation, ratio_to_nation = _nation(panel)
    expected = np.empty_like(panel.values)
    for week, values in enumerate(panel.values):
        expected[week] = ratio_to_nation * nation[week]
        np.divide(values, nation[week], out=ratio_to_nation, where=(values > 0) & (nation[week] > 0))
    enough = IMPLAUSIBLE_EXPECTED_CASES * _one_case(panel)
    is_false = (panel.values == 0) & (expected > enough)
    return is_false | _outage(panel, nation, is_false, enough)


def _nation(panel: Panel) -> tuple[Array, Array]:
    """Its values (week, signal, 1), and each (signal, location)'s ratio to them by population alone.

    Without a national location, those that reported stand for it.
    """
    national, population = panel.problem.national_index, panel.population
    is_count = np.array([[signal.unit == "count"] for signal in panel.problem.signals])
    if national is not None:
        return panel.values[..., national, None], np.where(is_count, population / population[national], 1.0)
    share = population / population.sum()
    total = np.nansum(panel.values * np.where(is_count, 1, share), -1, keepdims=True)
    covered = (panel.observed * share).sum(-1, keepdims=True)
    return total / np.where(covered > 0, covered, np.nan), np.where(is_count, share, 1.0)


def _outage(panel: Panel, nation: Array, is_false: Array, enough: Array) -> Array:
    """The whole of a run of zeros that is still going on and is in part false.

    Its first zeros looked believable, and a forecast would start from them. The last positive week may have been
    low by chance, so half the location's usual ratio to the nation serves as an expectation too.
    """
    values = panel.values
    both = (values > 0) & (nation > 0)
    usual = np.where(both, values, 0).sum(axis=0) / np.maximum(np.where(both, nation, 0).sum(axis=0), panel.resolution)
    ongoing = (values == 0) & np.logical_and.accumulate(~(values[::-1] > 0))[::-1]
    is_outage = (ongoing & (is_false | (usual / 2 * nation > enough))).sum(axis=0) >= FALSE_ZEROS_OF_AN_OUTAGE
    ongoing[:-OUTAGE_WEEKS] = False
    keeps_a_history = (panel.observed & ~ongoing & ~is_false).any(axis=0)
    return ongoing & is_outage & keeps_a_history


def implausible_drops(panel: Panel) -> Array:
    """(signal, location): targets whose newest week is far below both weeks before it, while most locations' is not."""
    newest, before = panel.values[-1], np.fmin.reduce(panel.values[-3:-1], axis=0, initial=np.nan)
    change = np.ma.masked_invalid(newest / np.where(before > 0, before, np.nan))
    expected = before * np.minimum(np.ma.median(change, axis=1, keepdims=True).filled(1), 1)
    is_target = np.arange(len(newest))[:, None] < len(panel.problem.targets)
    return is_target & (newest < IMPLAUSIBLE_DROP * expected) & (expected > CASES_TO_JUDGE_A_DROP * _one_case(panel))


def _one_case(panel: Panel) -> Array:
    """(signal, location). One visit is a larger share in a small place, as its smallest value shows."""
    smallest = np.where(panel.values > 0, panel.values, np.inf).min(axis=0)
    is_share = np.array([[signal.unit == "proportion"] for signal in panel.problem.signals])
    coarse = np.clip(smallest, panel.resolution, 5 * panel.resolution)
    return np.where(is_share & np.isfinite(smallest), coarse, panel.resolution)
