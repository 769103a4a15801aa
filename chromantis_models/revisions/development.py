"""A chain ladder: expect the newest reports to be revised as the last few months' were.

It has nothing to fit and each origin uses only its own and earlier reports, so it follows a change in
reporting within weeks, even in a season whose training data had no revisions at all.
"""

from dataclasses import replace

import numpy as np

from chromantis_models.core.panel import Array, Panel, once_per_panel

ROUNDS = 26
HALF_LIFE_ROUNDS = 8
STEPS = 4  # weekly revisions after which a value counts as settled
LARGEST_STEP = 0.25  # on the log scale: one missed report says little about the next
CASES_FOR_HALF_WEIGHT = 10
POOLED_PRIOR_ROUNDS = 2.0
# The ladder overshoots when reporting catches up after a holiday, so a model that cannot learn that takes this much.
CAUTIOUS_SHARE = 0.7


def expected_revisions(panel: Panel, weeks: int) -> Array:
    """(origin, signal, location, age): the expected log of final over reported. Zero where nothing was reported,
    or with no evidence."""
    return np.pad(_expected_steps(panel)[..., :weeks], [(0, 0)] * 3 + [(0, max(weeks - STEPS, 0))])


@once_per_panel
def _expected_steps(panel: Panel) -> Array:
    """For the ages that are not settled yet."""
    origins = slice(panel.first_reported_origin, None)
    reports, one_case = panel.reports[origins], panel.resolution[..., None]
    later, earlier = reports[1:, ..., 1 : STEPS + 1] + one_case, reports[:-1, ..., :STEPS] + one_case
    step = np.log(later / earlier).clip(-LARGEST_STEP, LARGEST_STEP)
    weight = np.where(np.isnan(step), 0, later / (later + CASES_FOR_HALF_WEIGHT * one_case))
    rounds_ago = np.arange(len(reports))[:, None] - np.arange(1, len(reports))
    decay = np.where((rounds_ago >= 0) & (rounds_ago < ROUNDS), 0.5 ** (abs(rounds_ago) / HALF_LIFE_ROUNDS), 0)
    total, evidence = (np.tensordot(decay, terms, 1) for terms in (weight * np.nan_to_num(step), weight))
    pooled = total.sum(axis=2, keepdims=True) / (evidence.sum(axis=2, keepdims=True) + POOLED_PRIOR_ROUNDS)
    own = (total + POOLED_PRIOR_ROUNDS * pooled) / (evidence + POOLED_PRIOR_ROUNDS)

    expected = np.zeros((*panel.values.shape, STEPS), np.float32)
    remaining = own[..., ::-1].cumsum(axis=-1)[..., ::-1]
    expected[origins] = np.where(np.isnan(reports[..., :STEPS]), 0, remaining)
    return expected


def developed(panel: Panel) -> Panel:
    """The panel with every report moved by its expected revision."""
    return replace(panel, reports=panel.reports * np.exp(expected_revisions(panel, panel.reports.shape[-1])))


def with_developed_values(panel: Panel) -> Panel:
    """The panel with its newest values moved, cautiously, by the revisions that are expected of them."""
    expected = np.moveaxis(_expected_steps(panel)[-1], -1, 0)[::-1]
    values = panel.values.copy()
    values[-STEPS:] *= np.exp(CAUTIOUS_SHARE * expected)
    return replace(panel, values=values)
