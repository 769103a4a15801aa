"""Hiding the published values that a model must not believe, each with its reason."""

from dataclasses import replace

import numpy as np

from chromantis_models.core.jumps import implausible_drops, implausible_jumps
from chromantis_models.core.panel import Array, Mask, Panel, trailing
from chromantis_models.core.weeks import WEEK
from chromantis_models.core.zeros import IMPLAUSIBLE_EXPECTED_CASES, false_zeros

PARTIAL_REPORTING, FALSE_ZERO, IMPLAUSIBLE_DROP = "partial reporting", "false zero", "implausible drop"
LISTED_WEEKS = 12  # older masks are applied, and not listed
# A report this many times over or under its final value was a slip of the unit, and teaches nothing about revisions.
LARGEST_OVERCOUNT, LARGEST_UNDERCOUNT = 5, 30


def apply_masks(panel: Panel, accepted: Array | None = None) -> Panel:
    """The panel without the problem's masked periods and the values that fail the screen, with those in its `masks`.

    `accepted` is (week, signal, location): values that the user vouches for, which the screen lets pass.
    """
    accepted = np.zeros(panel.values.shape, bool) if accepted is None else accepted
    screened = without_cells(panel, _in_masked_periods(panel), PARTIAL_REPORTING)
    screened = without_cells(screened, false_zeros(screened) & ~accepted, FALSE_ZERO)
    for reason, cells in implausible_jumps(screened, accepted).items():
        screened = without_cells(screened, cells, reason)
    screened = without_cells(screened, implausible_drops(screened) & ~accepted, IMPLAUSIBLE_DROP)
    reports, archived = panel.reports.copy(), slice(panel.first_reported_origin, None)
    reports[archived][_unusable_reports(panel, screened.values, archived)] = np.nan
    return replace(screened, reports=reports)


def without_cells(panel: Panel, cells: Array, reason: str) -> Panel:
    """The panel with these (week, signal, location) cells blank, and the recent ones added to its `masks`."""
    first = max(len(cells) - LISTED_WEEKS, 0)
    signals, locations = panel.problem.signals, panel.problem.locations
    masks = (
        Mask(
            signals[signal].name,
            locations[place],
            panel.weeks[week],
            float(str(panel.values[week, signal, place])),
            reason,
        )
        for week, signal, place in np.argwhere((cells & panel.observed)[first:]) + np.array([first, 0, 0])
    )
    return replace(panel, values=np.where(cells, np.nan, panel.values), masks=(*panel.masks, *masks))


def published_values(panel: Panel) -> Array:
    """The panel's values, with those of its `masks` put back."""
    values, names = panel.values.copy(), [signal.name for signal in panel.problem.signals]
    places = {code: index for index, code in enumerate(panel.problem.locations)}
    for mask in panel.masks:
        week = (mask.week - panel.weeks[0]) // WEEK
        if 0 <= week < len(values) and mask.signal in names:
            values[week, names.index(mask.signal), places[mask.location]] = mask.value
    return values


def _in_masked_periods(panel: Panel) -> Array:
    weeks, cells = np.array(panel.weeks), np.zeros(panel.values.shape, bool)
    for index, signal in enumerate(panel.problem.signals):
        for period in () if signal.name in panel.problem.unmasked else signal.masked:
            cells[(weeks >= period.first) & (weeks <= period.last), index] = True
    return cells


def _unusable_reports(panel: Panel, believed: Array, origins: slice) -> Array:
    """Of those origins' reports: those of masked values, those that were grossly wrong, and those of no real round."""
    reports, final = panel.reports[origins], trailing(believed, panel.reports.shape[-1])[origins]
    few = IMPLAUSIBLE_EXPECTED_CASES * panel.one_case[..., None]
    zero_only_at_first = (reports == 0) & (final > few)
    wrong_unit = (reports > LARGEST_OVERCOUNT * (final + few)) | (final > LARGEST_UNDERCOUNT * (reports + few))
    return np.isnan(final) | zero_only_at_first | wrong_unit | _is_no_real_round(panel, origins)[..., None, None]


def _is_no_real_round(panel: Panel, origins: slice) -> Array:
    """(origin, signal): the round's data was withdrawn, or it brought no new week."""
    reported = np.asarray(~np.isnan(panel.reports[origins]).all(axis=2))
    newest_week = np.where(reported.any(-1), np.arange(len(reported))[:, None] - reported.argmax(-1), -np.inf)
    nothing_new = newest_week <= np.concatenate([np.full_like(newest_week[:1], -np.inf), newest_week[:-1]])
    withdrawn = np.array([week + WEEK in panel.problem.withdrawn_rounds for week in panel.weeks[origins]])
    return nothing_new | withdrawn[:, None]
