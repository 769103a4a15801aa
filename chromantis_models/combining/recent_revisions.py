"""What the last half year's rounds show of the revisions to come. Nothing is stored, so it follows a change in weeks.

A revision is the log of a week's final value over its report. Its median is a regression on what was to be seen with
the report, and its spread is that of the regression's errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chromantis_models.core.forecast import normal_scores
from chromantis_models.core.offsets import log_offsets
from chromantis_models.core.panel import Array, Panel, mean_observed, trailing

WEEKS = 4  # that are nowcast
ROUNDS = 28
FOLLOWED_WEEKS = 8  # after which a value counts as settled
HALF_LIFE_ROUNDS = 6
LARGEST_REVISION = np.log(4)  # a larger one mended a broken report, and says little about the next
LARGEST_USUAL_STEP = 0.25  # a step is one week's revision
PRIOR_ROUNDS = 4  # a location counts as having had these, with all locations' errors
PRIOR_COEFFICIENTS = np.array([0.5, 0.5, 0, 0, 0])  # in the order of `RecentReports.clues`
PRIOR_ROWS, REWEIGHTINGS = 30, 8
LEVEL_POWER = 0.3  # between 0, for errors in proportion to the value, and 0.5, for those of counting
LEAST_NOISE = 0.02  # in a week's growth
# Past errors leave out the revisions that are yet to come, and few rounds seldom show the rare large ones.
WIDENING, WIDENING_AFTER_ONE_ROUND, WIDENING_OF_TAILS = 1.15, 1.0, 0.1

ROUND_WEIGHTS = 0.5 ** (np.arange(ROUNDS)[::-1] / HALF_LIFE_ROUNDS)


@dataclass(frozen=True, eq=False)
class RecentReports:
    """One target's last rounds, the present one last. Here an age counts from the newest week that its round had."""

    newest: Array  # (round,): the position of that week in the panel
    reported: Array  # (round, location, age)
    latest: Array  # like `reported`: what those weeks stand at now
    offset: Array  # (location, 1)
    is_whole: Array  # (location,): the nation, in which the others' rare large revisions even out

    @classmethod
    def of(cls, panel: Panel, target: int, weeks_late: int) -> "RecentReports":
        """`weeks_late` is how far the target's newest week lies before the panel's."""
        ages = max(panel.reports.shape[-1], weeks_late + 1) + FOLLOWED_WEEKS
        latest, reported = np.full((2, ROUNDS, len(panel.population), ages), np.nan)
        held = min(ROUNDS, len(panel.values))
        latest[-held:] = trailing(panel.values[:, target], ages)[-held:]
        reported[-held:, :, : panel.reports.shape[-1]] = panel.reports[-held:, target]
        reported[-1] = latest[-1]
        late = np.append(np.isfinite(reported[:-1]).any(axis=1).argmax(axis=1), weeks_late)
        own = late[:, None, None] + np.arange(FOLLOWED_WEEKS)
        reported, latest = (np.take_along_axis(values, own, -1) for values in (reported, latest))
        is_whole = np.array(panel.problem.is_national) & (len(panel.problem.places) > 1)
        return cls(np.arange(ROUNDS) - late, reported, latest, log_offsets(panel)[target, :, None], is_whole)

    @cached_property
    def logs(self) -> Array:
        """The reports on the scale on which revisions are measured."""
        return np.log(self.reported + self.offset)

    @cached_property
    def _steps(self) -> Array:
        """(round, location, age): how the round revised what the one before it gave at that age."""
        steps = np.where(
            np.diff(self.newest)[:, None, None] == 1, self.logs[1:, :, 1:] - self.logs[:-1, :, :-1], np.nan
        )
        return np.concatenate([np.full_like(steps[:1], np.nan), steps])

    @cached_property
    def _usual(self) -> Array:
        """(round, location, age, 2): the sum of the steps still to come, each at its mean and at its median so far."""
        steps = self._steps.clip(-LARGEST_USUAL_STEP, LARGEST_USUAL_STEP)
        ago = np.arange(ROUNDS)[:, None] - np.arange(ROUNDS)
        so_far = 0.5 ** (abs(ago) / HALF_LIFE_ROUNDS) * (ago >= 0)
        usual = np.stack([_shrunk_mean(steps, so_far, 1), _median(steps, so_far)], -1)
        return np.pad(usual[:, :, ::-1].cumsum(axis=2)[:, :, ::-1], [(0, 0), (0, 0), (0, 1), (0, 0)])

    @cached_property
    def revisions(self) -> Array:
        """(round, location, week): those so far, and for young weeks the usual ones still to come. NaN if unknown."""
        so_far = (np.log(self.latest + self.offset) - self.logs)[..., :WEEKS].clip(-LARGEST_REVISION, LARGEST_REVISION)
        so_far[-1] = np.nan
        # Rounds from before a source began to revise would make it look steadier than it is.
        so_far[np.nan_to_num(so_far).any(axis=(1, 2)).cumsum() == 0] = np.nan
        to_come = self._usual[-1].mean(-1)
        ages_now = (self.newest[-1] - self.newest[:, None] + np.arange(WEEKS)).clip(0, FOLLOWED_WEEKS - 1)
        return so_far + to_come[:, ages_now].swapaxes(0, 1)

    @property
    def rounds_seen(self) -> int:
        """How many rounds show anything of the target's revisions."""
        return int(np.isfinite(self.revisions).any(axis=(1, 2)).sum())

    @cached_property
    def clues(self) -> Array:
        """(round, location, week, clue): what the round could see of its reports' revisions.

        That is the location's mean and median revision until then, its last one, and how far the report fell short of
        the other locations' growth, or went beyond it.
        """
        mean, median = np.moveaxis(self._usual[:, :, :WEEKS], -1, 0)
        last = np.nan_to_num(self._steps[..., :WEEKS]).clip(-LARGEST_USUAL_STEP, LARGEST_USUAL_STEP)
        growth = self.logs[..., :WEEKS] - self.logs[..., 1 : WEEKS + 1] + mean
        surprise = growth - _median(growth.swapaxes(0, 1), np.ones((1, growth.shape[1]))).swapaxes(0, 1)
        # A dip says more where reports are revised much and vary little.
        noise = np.sqrt(mean_observed(surprise**2, 0)) + LEAST_NOISE
        telling = np.minimum(_shrunk_mean(abs(self.revisions - mean), ROUND_WEIGHTS[None], PRIOR_ROUNDS) / noise, 1)
        surprise = np.nan_to_num(surprise * telling)
        return np.stack([mean, median, last, np.minimum(surprise, 0), np.maximum(surprise, 0)], -1)


@dataclass(frozen=True, eq=False)
class Revisions:
    """The revisions to expect of one target's newest weeks, and how such expectations have erred."""

    median: Array  # (location, week)
    errors: Array  # (round, location, week); a round's weeks err together
    weights: Array  # (round,)
    is_whole: Array  # (location,)

    @classmethod
    def learned(cls, own: RecentReports, teachers: Sequence[RecentReports]) -> "Revisions":
        """From the rounds of the `teachers`: the target itself, or others like it."""
        clues, revisions, sizes = (
            np.concatenate(arrays)
            for arrays in zip(*((one.clues, one.revisions, one.reported / one.offset) for one in teachers), strict=True)
        )
        weights = np.tile(ROUND_WEIGHTS, len(teachers))
        rows = weights[:, None, None] * sizes / (sizes + 1)  # a report of a few cases says little
        fits = np.stack([_median_regression(clues[:, :, w], revisions[..., w], rows[..., w]) for w in range(WEEKS)])
        median = (own.clues[-1] * fits).sum(-1).clip(-LARGEST_REVISION, LARGEST_REVISION)
        # The errors are scaled to the present level, since the logs of small values err more.
        then, now = (1 + mean_observed(one[..., :2], -1) for one in (sizes, own.reported[-1] / own.offset))
        scales = np.nan_to_num(then / now, nan=1)[..., None] ** LEVEL_POWER
        return cls(median, (revisions - (clues * fits).sum(-1)) * scales, weights, own.is_whole)

    def spread(self, contrast: Array, levels: Array) -> Array:
        """(location, level): the quantiles of the error in a weighted sum of the weeks, such as one week or a change.

        Each location has its own size. All but the nation share one shape, which a few rounds could not show.
        """
        errors = self.errors[..., contrast != 0] @ contrast[contrast != 0]
        size = _shrunk_mean(abs(errors), self.weights[None], PRIOR_ROUNDS)[0]
        if not size.all():
            return np.zeros((len(size), len(levels)))
        is_known = np.isfinite(errors)
        shape = np.quantile(
            (errors / size)[is_known],
            np.append(levels, 0.5),
            weights=np.broadcast_to(self.weights[:, None], errors.shape)[is_known],
            method="inverted_cdf",
        )
        widening = WIDENING + WIDENING_AFTER_ONE_ROUND / is_known.any(axis=1).sum()
        widening += WIDENING_OF_TAILS * normal_scores(levels) ** 2
        logistic = np.log(levels / (1 - levels)) / np.log(4)  # its mean size is 1, like the shape's
        shapes = np.where(self.is_whole[:, None], logistic, shape[:-1] - shape[-1])
        return (size[:, None] * widening * shapes).clip(-LARGEST_REVISION, LARGEST_REVISION)


def _shrunk_mean(values: Array, weights: Array, prior_rounds: float) -> Array:
    """Means over the rounds of (round, location, ...), one for each row of `weights`, drawn to all locations' mean."""
    total, evidence = (np.tensordot(weights, terms, 1) for terms in (np.nan_to_num(values), np.isfinite(values)))
    pooled = total.sum(axis=1, keepdims=True) / np.maximum(evidence.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return (total + prior_rounds * pooled) / (evidence + prior_rounds)


def _median(values: Array, weights: Array) -> Array:
    """Medians over the first axis, one for each row of `weights`. Zero where there is nothing."""
    order = values.argsort(axis=0)
    ordered = np.take_along_axis(values, order, 0)
    mass = (weights[:, order] * np.isfinite(ordered)).cumsum(axis=1)
    middle = (mass >= mass[:, -1:] / 2).argmax(axis=1)
    return np.where(mass[:, -1] > 0, np.take_along_axis(ordered, middle, 0), 0)


def _median_regression(clues: Array, revisions: Array, weights: Array) -> Array:
    """The coefficients with the least absolute error, by reweighted least squares that lean to the prior ones."""
    is_known = np.isfinite(revisions)
    clues, revisions, weights = clues[is_known], revisions[is_known], weights[is_known]
    if not revisions.any():
        return PRIOR_COEFFICIENTS
    scale, unexplained = abs(revisions).mean(), revisions - clues @ PRIOR_COEFFICIENTS
    change = np.zeros(len(PRIOR_COEFFICIENTS))
    for _ in range(REWEIGHTINGS):
        weighted = clues.T * weights / np.maximum(abs(unexplained - clues @ change), scale / 10)
        change = np.linalg.solve(weighted @ clues + PRIOR_ROWS * scale * np.eye(len(change)), weighted @ unexplained)
    return PRIOR_COEFFICIENTS + change
