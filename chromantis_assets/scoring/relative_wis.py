"""The definitions of relative WIS and of the composite, on sums of WIS that a bootstrap can reweigh."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from chromantis_models.core.panel import Array, mean_observed
from chromantis_models.core.problem import Problem

Pair = tuple[str, str]  # a season and a target


def ratio(scores: Array, reference: Array) -> Array:
    """Scores over the reference's on the same tasks. NaN where the reference has none, or was perfect."""
    return scores / np.where(reference > 0, reference, np.nan)


@dataclass(frozen=True, eq=False)
class Totals:
    """One model's WIS and the reference's, summed over the horizons that both forecast.

    The methods return one value for each row of `draws`, a (resample, round) array of how often each round counts.
    Without draws there is one value, in which each round counts once.
    """

    problem: Problem
    by_pair: dict[Pair, Array]  # (round, location, 2), the model's first; only pairs of which it forecast a task

    def states_and_nation(self, pair: Pair, draws: Array | None = None) -> tuple[Array, Array]:
        """The mean of the states' ratios, and the nation's ratio, which is 0 in a problem without a nation."""
        totals = self.by_pair[pair]
        sums = totals.sum(0, keepdims=True) if draws is None else np.tensordot(draws, totals, 1)
        ratios = ratio(sums[..., 0], sums[..., 1])
        is_nation = np.isin(self.problem.locations, self.problem.scored_apart)
        nation = mean_observed(ratios[:, is_nation], 1) if is_nation.any() else np.zeros(len(ratios))
        return mean_observed(ratios[:, ~is_nation], 1), nation

    def relative(self, pair: Pair, draws: Array | None = None) -> Array:
        """Relative WIS: the states' mean ratio and the nation's, by the problem's weight. NaN if either is lacking."""
        states, nation = self.states_and_nation(pair, draws)
        return (1 - self.problem.national_weight) * states + self.problem.national_weight * nation

    def composite(self, pairs: Sequence[Pair], draws: Mapping[str, Array] | None = None) -> Array:
        """The mean relative WIS: targets count by their weights, and seasons equally. `draws` are by season."""
        weights = {target.name: target.weight for target in self.problem.targets}
        by_season = []
        for season in sorted({season for season, _ in pairs}):
            targets = [target for own_season, target in pairs if own_season == season]
            scores = [self.relative((season, target), draws[season] if draws else None) for target in targets]
            by_season.append(np.average(scores, axis=0, weights=[weights[target] for target in targets]))
        return np.mean(by_season, axis=0)
