"""The error bank: real reporting errors, and for each origin the donors in a like phase of their epidemic."""

from dataclasses import dataclass

import numpy as np

from chromantis_models.core.nesting import NONE
from chromantis_models.core.panel import Array, Panel, mean_observed, trailing
from chromantis_models.core.weeks import days_from_christmas
from chromantis_models.examples.revision_sizes import error_floor, reporting_errors, season_peaks
from chromantis_models.revisions.choices import ErrorChoices
from chromantis_models.revisions.development import developed
from chromantis_models.revisions.learned import learned_errors

NEAREST_DONORS = 8
DONOR_HAS_REPORT_WITHIN_WEEKS = 4
CALENDAR_SCALE_WEEKS = 8
UNMATCHED_DISTANCE = 10.0


@dataclass(frozen=True, eq=False)
class ErrorBank:
    """The real reporting errors of past weeks, and which of them each training week may borrow."""

    errors: Array  # (donor, signal, location, age); donor 0 is "no error"
    donor_weeks: Array  # (donor,) date ordinals
    candidates: Array  # (origin, signal, location or 1, choice) donors
    cumulative: Array  # the candidates' cumulative chances
    mean: Array  # (origin or 1, signal, location, age): added to the donor's errors
    floor: Array  # (origin, signal, location)
    is_donor_season: Array  # (origin, signal): the newest season with donors, or a later one

    def donor_counts(self) -> list[int]:
        """For each signal, the donor weeks that some origin can draw."""
        drawable = np.where(np.diff(self.cumulative, prepend=0) > 0, self.candidates, 0)
        return [int(np.count_nonzero(np.unique(drawable[:, signal]))) for signal in range(drawable.shape[1])]


def build_bank(panel: Panel, choices: ErrorChoices, reference: Panel | None = None) -> ErrorBank:
    """Donors come from `panel` itself, unless `reference` holds the season that `error_reference` prescribes."""
    source = reference or panel
    errors, weights = donor_errors(source, choices)
    mean = np.zeros((1, *errors.shape[1:]), np.float32)
    if choices.error_generator == "learned":
        mean, errors = learned_errors(source, errors, panel)
    donors = np.flatnonzero(weights.any(axis=1))
    errors = errors[donors]
    if reference:
        errors = _borrow_for_unarchived(errors, panel.nesting.parent)

    local = choices.error_matching == "local"
    shape = (*panel.values.shape[:2], len(panel.problem.locations) if local else 1, NEAREST_DONORS)
    candidates, chances = np.zeros(shape, np.int64), np.zeros(shape, np.float32)
    phases, donor_phases = _phases(panel), _phases(source)[donors]
    weeks_apart, excluded = _calendar_distances(panel, source, donors, prescribed=reference is not None)
    for signal in np.flatnonzero(weights.any(axis=0)):
        squares = (phases[:, None, signal] - donor_phases[None, :, signal]) ** 2
        distance = mean_observed(squares, -1) if local else mean_observed(squares, (-2, -1))[..., None]
        distance = np.nan_to_num(distance, nan=UNMATCHED_DISTANCE)
        if local:
            distance += (weeks_apart[..., None] / CALENDAR_SCALE_WEEKS) ** 2
        distance[excluded | (weights[donors, signal] == 0)] = np.inf
        distance = np.moveaxis(distance, 1, -1)
        nearest = distance.argsort(kind="stable")[..., :NEAREST_DONORS]
        distance = np.take_along_axis(distance, nearest, -1)
        beyond_nearest = distance - np.nan_to_num(distance[..., :1], posinf=0)
        chances[:, signal, :, : nearest.shape[-1]] = np.exp(-beyond_nearest / 2) * weights[donors, signal][nearest]
        candidates[:, signal, :, : nearest.shape[-1]] = np.where(np.isfinite(distance), nearest + 1, 0)
    cumulative = chances.cumsum(-1)
    total = cumulative[..., -1:]

    newest = [max(source.seasons[weights[:, signal] > 0], default="9999") for signal in range(shape[1])]
    return ErrorBank(
        errors=np.concatenate([np.zeros((1, *errors.shape[1:]), np.float32), np.nan_to_num(errors)]),
        donor_weeks=np.array([0, *(source.weeks[donor].toordinal() for donor in donors)]),
        candidates=candidates,
        cumulative=np.divide(cumulative, total, out=np.ones_like(cumulative), where=total > 0),
        mean=mean,
        floor=error_floor(season_peaks(panel), panel),
        is_donor_season=panel.seasons[:, None] >= np.array(newest),
    )


def donor_errors(source: Panel, choices: ErrorChoices) -> tuple[Array, Array]:
    """The errors of the weeks that may be donors, NaN elsewhere; and each (origin, signal)'s weight."""
    source = developed(source) if choices.error_generator == "developed" else source
    errors = reporting_errors(source, choices.error_maturity_weeks)
    weights = _season_weights(source, errors, choices)
    return np.where(weights[..., None, None] > 0, errors, np.nan), weights


def _season_weights(source: Panel, errors: Array, choices: ErrorChoices) -> Array:
    """(origin, signal): 0 for a week that is no donor."""
    archived = (~np.isnan(errors[..., :DONOR_HAS_REPORT_WITHIN_WEEKS])).sum(axis=(2, 3)) > 0
    if choices.error_reference:
        archived &= (source.seasons == choices.error_reference)[:, None]
    weights = np.zeros(archived.shape, np.float32)
    for signal, weeks in enumerate(archived.T):
        seasons, counts = np.unique(source.seasons[weeks], return_counts=True)
        # A season that has only just begun would stand for the whole reporting process with a week or two.
        enough = counts >= min(NEAREST_DONORS, counts.max(initial=0))
        seasons = seasons[enough][::-1]
        for age, season in enumerate(seasons if choices.error_seasons == "all" else seasons[:1]):
            weights[weeks & (source.seasons == season), signal] = 0.5**age
    return weights


def _phases(panel: Panel) -> Array:
    """(origin, signal, location, 2): the level against the season's peak, and its change, in matching units."""
    recent = trailing(panel.values, 4) / season_peaks(panel)[..., None]
    now, before = (np.log(mean_observed(weeks, -1) + 0.05) for weeks in (recent[..., :2], recent[..., 2:]))
    return np.stack([now / np.log(2), (now - before) / 0.5], -1).astype(np.float32)


def _calendar_distances(panel: Panel, source: Panel, donors: Array, *, prescribed: bool) -> tuple[Array, Array]:
    """(origin, donor): weeks apart in the year, and whether the pair is ruled out.

    An origin never draws its own errors. Under a prescribed process, that holds for its twin in each season.
    """
    donor_weeks = [source.weeks[donor] for donor in donors]
    days, donor_days = (np.array([days_from_christmas(w) for w in weeks]) for weeks in (panel.weeks, donor_weeks))
    apart = abs(days[:, None] - donor_days) / 7
    apart = np.minimum(apart, 365.25 / 7 - apart)
    same_week = np.array(panel.weeks)[:, None] == np.array(donor_weeks)
    return apart, apart <= 0.5 if prescribed else same_week.astype(bool)


def _borrow_for_unarchived(errors: Array, parent: Array) -> Array:
    """A gap takes the same location's error from the nearest donor week that has one, then its parent's."""
    filled = errors.copy()
    for distance in range(1, len(errors)):
        for gaps, donors in (
            (filled[distance:], errors[:-distance]),
            (filled[:-distance], errors[distance:]),
        ):
            np.copyto(gaps, donors, where=np.isnan(gaps))
    return np.where(np.isnan(filled) & (parent != NONE)[:, None], filled[:, :, parent], filled)
