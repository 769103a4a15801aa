"""A chain ladder: expect the newest reports to be revised as the last few months' were.

It has nothing to fit and each origin uses only its own and earlier reports, so it follows a change in
reporting within weeks, even in a season whose training data had no revisions at all.
"""

from dataclasses import replace

import numpy as np

from chromantis_models.panel import Array, Panel, trailing

ROUNDS = 26
HALF_LIFE_ROUNDS = 8
STEPS = 4  # weekly revisions after which a value counts as settled
LARGEST_STEP = 0.25  # on the log scale: one missed report says little about the next
CASES_FOR_HALF_WEIGHT = 10
POOLED_PRIOR_ROUNDS = 2.0


def expected_revisions(panel: Panel, weeks: int) -> Array:
    """(origin, signal, location, age): the expected log of final over reported. Zero where nothing was reported,
    or with no evidence."""
    one_case = panel.resolution[..., None]
    later = panel.reports[1:, ..., 1 : STEPS + 1] + one_case
    earlier = panel.reports[:-1, ..., :STEPS] + one_case
    weight = np.nan_to_num(later / (later + CASES_FOR_HALF_WEIGHT * one_case) + 0 * earlier)
    step = np.nan_to_num(np.log(later / earlier)).clip(-LARGEST_STEP, LARGEST_STEP)
    decay = (0.5 ** (np.arange(ROUNDS) / HALF_LIFE_ROUNDS)).astype(np.float32)
    total, evidence = (
        np.nan_to_num(trailing(np.concatenate([np.zeros_like(terms[:1]), terms]), ROUNDS)) @ decay
        for terms in (weight * step, weight)
    )
    pooled = total.sum(axis=2, keepdims=True) / (evidence.sum(axis=2, keepdims=True) + POOLED_PRIOR_ROUNDS)
    own = (total + POOLED_PRIOR_ROUNDS * pooled) / (evidence + POOLED_PRIOR_ROUNDS)
    remaining = own[..., ::-1].cumsum(axis=-1)[..., ::-1]
    remaining = np.pad(remaining, [(0, 0)] * 3 + [(0, max(weeks - STEPS, 0))])[..., :weeks]
    return np.where(np.isnan(panel.reports[..., :weeks]), 0, remaining)


def developed(panel: Panel) -> Panel:
    """The panel with every report moved by its expected revision."""
    return replace(panel, reports=panel.reports * np.exp(expected_revisions(panel, panel.reports.shape[-1])))
