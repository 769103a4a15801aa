"""Scores of sample paths as paths: whether they move from week to week, and from place to place, as the truth does.

All but the sums are on log(1 + value) in the hub's unit, and without the nation.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

import numpy as np
import pandas as pd

from chromantis_models.core.nesting import Nesting
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Problem, Target
from chromantis_models.core.weeks import WEEK, season_of

PATH_SCORES_VERSION = 1  # raise it when a definition changes: stored scores are named by it
MEANS = ["energy", "variogram", "joint_energy", "joint_variogram", "change_coverage_50", "change_coverage_95"]
COLUMNS = ["season", "target", "paths", *MEANS, "sum_ratio_01", "sum_ratio_99"]
PARTNERS = 8  # each place is paired with this many others, so that the work grows no faster than the places
LARGEST_GAP = 0.1  # parts that miss their total by more than this in the truth are not all of its parts


class Paths(NamedTuple):
    """One round's sample paths of one target."""

    target: Target
    reference_date: date
    values: Array  # (location, horizon, sample) in the problem's order; NaN where none is given


def energy_score(samples: Array, observed: Array) -> Array:
    """The mean distance from a sample to the outcome, less half of that between two different samples.

    `samples` is (..., dimension, sample). A distance is a root mean square, so in one dimension this is the CRPS.
    """
    errors = samples - observed[..., None]
    dimensions, count = errors.shape[-2:]
    centred = errors - errors.mean(-1, keepdims=True)  # which keeps the squares below from cancelling
    squares = (centred**2).sum(-2)
    apart = centred.swapaxes(-1, -2) @ (-2 * centred)
    apart += squares[..., None]
    apart += squares[..., None, :]
    between = np.sqrt(np.abs(apart, out=apart), out=apart).sum((-1, -2)) / (count * (count - 1))
    return (np.sqrt((errors**2).sum(-2)).mean(-1) - between / 2) / dimensions**0.5


def variogram_score(samples: Array, observed: Array, first: Array, second: Array) -> Array:
    """The variogram score of order 1/2, for each pair of the dimensions `first` and `second`: (..., pair)."""
    expected = np.sqrt(np.abs(samples[..., first, :] - samples[..., second, :])).mean(-1)
    return (np.sqrt(np.abs(observed[..., first] - observed[..., second])) - expected) ** 2


class PathScorer:
    """Scores paths against `truth`, the rows of `Scorer.scored_truth` for their seasons."""

    def __init__(self, problem: Problem, truth: pd.DataFrame) -> None:
        self.problem, self.wholes = problem, Nesting.of(problem).wholes
        self.is_state = ~np.isin(problem.locations, problem.scored_apart)
        self.scales = truth.groupby("target")["scale"].first()
        self.truth = {
            key: own.pivot(index="location", columns="target_end_date", values="observed").reindex(problem.locations)
            for key, own in truth.groupby(["season", "target"])
        }

    def table(self, rounds: Iterable[Paths]) -> pd.DataFrame:
        """A row of COLUMNS for each season and target with a path whose every week is observed."""
        gathered: dict[tuple[str, str], dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))
        for paths in rounds:
            pair = season_of(paths.reference_date), paths.target.name
            if pair in self.truth and self.problem.is_scored(paths.reference_date) and paths.values.shape[-1] > 1:
                for name, values in self._round(paths, self.truth[pair]).items():
                    gathered[pair][name].append(values.ravel())
        rows = []
        for pair, parts in sorted(gathered.items()):
            joined = {name: values for name, own in parts.items() if len(values := np.concatenate(own))}
            means = [joined[name].mean(dtype=float) if name in joined else np.nan for name in MEANS]
            ends = np.quantile(joined["sum_ratio"], [0.01, 0.99]) if "sum_ratio" in joined else [np.nan] * 2
            rows.append((*pair, len(joined["energy"]), *means, *ends))
        return pd.DataFrame(rows, columns=COLUMNS)

    def _round(self, paths: Paths, truth: pd.DataFrame) -> dict[str, Array]:
        """The values behind each column. The horizons are those that have paths."""
        is_given = np.asarray(~np.isnan(paths.values).all((0, 2)))
        horizons, values = np.compress(is_given, self.problem.horizons), paths.values[:, is_given]
        weeks = pd.DatetimeIndex([paths.reference_date + int(ahead) * WEEK for ahead in (-1, *horizons)])
        final = truth.reindex(columns=weeks).to_numpy(float)
        is_scored = self.is_state & ~np.isnan(final[:, 1:] + values.sum(-1)).any(1)
        if not (len(horizons) and is_scored.any()):
            return {}
        scale = self.scales[paths.target.name]
        samples, logged = (np.log1p((scale * own[is_scored]).astype(np.float32)) for own in (values, final))
        origin, observed = logged[:, 0], logged[:, 1:]
        return {
            "energy": energy_score(samples, observed),
            "variogram": variogram_score(samples, observed, *np.triu_indices(len(horizons), 1)),
            **_across_places(samples, observed, origin),
            **_change_coverage(samples, observed, np.diff(horizons) == 1),
            "sum_ratio": self._sum_ratios(values, final[:, 1:]) if paths.target.unit == "count" else np.empty(0),
        }

    def _sum_ratios(self, values: Array, final: Array) -> Array:
        """In each sample and week, the sum of a total's parts over the total, where that is above zero."""
        ratios = [np.empty(0)]
        for whole, parts in self.wholes:
            if abs(np.nansum(final[parts]) - final[whole].sum()) <= LARGEST_GAP * final[whole].sum():
                summed, total = values[parts].sum(0), values[whole]
                counts = (total > 0) & ~np.isnan(summed)
                ratios.append(summed[counts] / total[counts])
        return np.concatenate(ratios)


def _across_places(samples: Array, observed: Array, origin: Array) -> dict[str, Array]:
    """The scores of all places as one outcome.

    The variogram is of the growth since the `origin`: differences in size would drown those that correlation decides.
    """
    is_known = ~np.isnan(origin)
    growth, grown = (samples - origin[:, None, None])[is_known], (observed - origin[:, None])[is_known]
    count = len(growth)
    if count < 2:
        return {}
    steps = np.unique(np.linspace(1, count // 2, PARTNERS).astype(int))
    first = np.repeat(np.arange(count), len(steps))
    second = (first + np.tile(steps, count)) % count
    return {
        "joint_energy": energy_score(samples.reshape(-1, samples.shape[-1]), observed.ravel()),
        "joint_variogram": variogram_score(growth.swapaxes(0, 1), grown.T, first, second),
    }


def _change_coverage(samples: Array, observed: Array, is_one_week: Array) -> dict[str, Array]:
    """Whether each week's change lies in the central 50% and 95% of the paths' changes."""
    changes, changed = np.diff(samples, axis=1)[:, is_one_week], np.diff(observed)[:, is_one_week]
    if not changed.size:
        return {}
    lowest, low, high, highest = np.quantile(np.sort(changes), [0.025, 0.25, 0.75, 0.975], axis=-1)
    return {
        "change_coverage_50": (low <= changed) & (changed <= high),
        "change_coverage_95": (lowest <= changed) & (changed <= highest),
    }
