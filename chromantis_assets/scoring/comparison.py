"""One model against the reference, on the tasks that both forecast. Every table of scores is cut from this.

"The states" are all locations but the one that the problem scores apart as the nation.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from chromantis_assets.formats.series import split_frame
from chromantis_assets.scoring.relative_wis import Pair, Totals, ratio
from chromantis_models.core.panel import Array
from chromantis_models.core.problem import Problem

PAIR = ["season", "target"]
TASK = [*PAIR, "reference_date", "horizon", "location"]
PARTS = ["dispersion", "overprediction", "underprediction"]
SCORES = ["wis", "log_wis", *PARTS, *(f"log_{part}" for part in PARTS)]
COVERAGES = {"in_50": "coverage_50", "in_95": "coverage_95"}


@dataclass(frozen=True, eq=False)
class Reference:
    """The forecaster that relative scores are relative to. Its tasks are the ones that a model should forecast."""

    problem: Problem
    name: str  # "ensemble", or "baseline" where a hub has none
    tasks: pd.DataFrame  # the rows of sql/reference_tasks.sql, with the `month` of their rounds

    @cached_property
    def task_counts(self) -> "pd.Series[int]":
        """The number of tasks, by season and target."""
        return self.tasks.groupby(PAIR).size()

    @cached_property
    def rounds(self) -> dict[str, pd.Index]:
        """Each season's reference dates, in order."""
        by_season = self.tasks.groupby("season")["reference_date"]
        return {str(season): pd.Index(days.unique()).sort_values() for season, days in by_season}


class Comparison:
    """One model's task scores, matched with the reference's. Tasks that the reference lacks do not count."""

    def __init__(self, tasks: pd.DataFrame, reference: Reference) -> None:
        self.reference, self.problem = reference, reference.problem
        self.seasons = sorted(tasks["season"].unique())
        scored = tasks.loc[tasks["wis"].notna(), [*TASK, *SCORES, *COVERAGES]]
        # Scores that were read from Parquet have dates where a query's have timestamps.
        kinds = {"reference_date": reference.tasks["reference_date"].dtype, **dict.fromkeys(COVERAGES, float)}
        self.matched = reference.tasks.merge(scored.astype(kinds), on=TASK)

    @cached_property
    def states(self) -> pd.DataFrame:
        """The matched tasks without the nation's, whose counts would outweigh all others in a sum."""
        return self.matched[~self.matched["location"].isin(self.problem.scored_apart)]

    @cached_property
    def rows_by_pair(self) -> dict[Pair, Array]:
        """The positions in `matched` of each season and target."""
        return cast("dict[Pair, Array]", self.matched.groupby(PAIR).indices)

    @cached_property
    def totals(self) -> Totals:
        """The sums from which relative WIS and the composite are worked out."""
        places = pd.Index(self.problem.locations).get_indexer(pd.Index(self.matched["location"]))
        days, scores = pd.Index(self.matched["reference_date"]), self.matched[["wis", "reference_wis"]].to_numpy()
        by_pair: dict[Pair, Array] = {}
        for pair, rows in self.rows_by_pair.items():
            rounds = self.reference.rounds[pair[0]]
            by_pair[pair] = np.zeros((len(rounds), len(self.problem.locations), 2))
            np.add.at(by_pair[pair], (rounds.get_indexer(days[rows]), places[rows]), scores[rows])
        return Totals(self.problem, by_pair)

    @cached_property
    def targets(self) -> pd.DataFrame:
        """A row for each of the reference's targets in the model's seasons, indexed by season and target.

        `relative` is relative WIS, and `states_relative` the same without the nation. `log_relative` is the ratio of
        the states' summed log WIS. The scores, their parts and the coverages are means over the states' tasks.
        """
        asked, totals = self.reference.task_counts, self.totals
        asked = asked[asked.index.get_level_values("season").isin(self.seasons)]
        relative = {pair: totals.relative(pair).item() for pair in totals.by_pair}
        of_states = {pair: totals.states_and_nation(pair)[0].item() for pair in totals.by_pair}
        means = self.states.groupby(PAIR)[[*SCORES, *COVERAGES, "reference_log_wis"]].mean().reindex(asked.index)
        columns = {
            "tasks": asked.to_numpy(),
            "missing": asked.to_numpy() - [len(self.rows_by_pair.get(pair, ())) for pair in asked.index],
            "relative": [relative.get(pair, np.nan) for pair in asked.index],
            "states_relative": [of_states.get(pair, np.nan) for pair in asked.index],
            "log_relative": ratio(means["log_wis"].to_numpy(), means["reference_log_wis"].to_numpy()),
            **{name: means[name].to_numpy() for name in SCORES},
            **{coverage: means[name].to_numpy() for name, coverage in COVERAGES.items()},
        }
        return pd.DataFrame(columns, asked.index)

    @cached_property
    def composites(self) -> pd.DataFrame:
        """A row for each season. Its `composite` is NaN unless every task was forecast, so that none can be dodged."""
        table = self.targets.groupby("season")[["tasks", "missing"]].sum()
        composites = [
            np.nan if missing else self.totals.composite(self.pairs_of(str(season))).item()
            for season, missing in table["missing"].items()
        ]
        return table.assign(composite=composites)

    @property
    def pairs(self) -> list[Pair]:
        """The seasons and targets of which the model forecast any task."""
        return sorted(self.totals.by_pair)

    def pairs_of(self, season: str) -> list[Pair]:
        """The model's pairs in one season."""
        return [pair for pair in self.pairs if pair[0] == season]

    @cached_property
    def breakdown(self) -> pd.DataFrame:
        """The states' relative log WIS by season and target, with a column for each horizon and one for peaks."""
        table = ratios_of_sums(self.states, ["horizon"])["log_wis"].unstack("horizon").add_prefix("horizon ")
        near_peak = ratios_of_sums(self.states[self.states["is_near_peak"]])["log_wis"]
        return table.rename_axis(columns=None).join(near_peak.rename("near peak"))

    @cached_property
    def strata(self) -> pd.DataFrame:
        """The states' summed WIS over the reference's, on both scales, and coverage, by season, target and stratum."""
        columns = self.problem.strata.columns
        tasks = split_frame(self.states, self.problem.strata)
        tasks = tasks.astype({column: pd.CategoricalDtype([*self.problem.strata[column].values]) for column in columns})
        groups = tasks.groupby([*PAIR, *columns])
        relative = ratios_of_sums(tasks, columns)[["wis", "log_wis"]].set_axis(["relative", "log_relative"], axis=1)
        coverage = groups[list(COVERAGES)].mean().rename(columns=COVERAGES)
        return pd.concat([groups.size().rename("tasks"), relative, coverage], axis=1)


def ratios_of_sums(matched: pd.DataFrame, by: Sequence[str] = ()) -> pd.DataFrame:
    """Summed WIS and each of its parts over the reference's summed WIS, on both scales, by season, target and `by`."""
    sums = matched.groupby([*PAIR, *by])[[*SCORES, "reference_wis", "reference_log_wis"]].sum()
    scores, natural, log = np.split(sums.to_numpy(float), [-2, -1], axis=1)
    is_log = [name.startswith("log_") for name in SCORES]
    return pd.DataFrame(ratio(scores, np.where(is_log, log, natural)), sums.index, SCORES)
