"""Whether a model's skill holds throughout: its scores by month, by epidemic phase and for the nation."""

from functools import cached_property

import numpy as np
import pandas as pd

from chromantis_assets.scoring.comparison import COVERAGES, PAIR, Comparison
from chromantis_assets.scoring.relative_wis import Totals, ratio
from chromantis_models.core.panel import Array

PHASES = ("rising", "peak", "falling", "level")  # as sql/reference_tasks.sql tells them apart
FEWEST_ROUNDS = 3  # a month with fewer says too little to count as the worst
MEASURES = ["relative", "log_relative", *COVERAGES.values()]
CUT = ["cut", "part"]
SUMMED = ["wis", "reference_wis", "log_wis", "reference_log_wis", *COVERAGES]


class Steadiness:
    """A comparison, cut into the parts in which a good season's score can hide a bad one."""

    def __init__(self, comparison: Comparison) -> None:
        self.problem, self.matched = comparison.problem, comparison.matched
        self.rows_by_pair = comparison.rows_by_pair
        self.is_nation = np.isin(self.problem.locations, self.problem.scored_apart)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The `rounds`, `tasks` and MEASURES of each season, target, `cut` and `part`.

        The cuts are "month", with parts such as "2026-02", "phase", with the PHASES, and "nation". The measures are
        defined as a whole season's are, so in months and phases only `relative` takes in the nation.
        """
        matched, rows = self.matched, []
        places = pd.Index(self.problem.locations).get_indexer(pd.Index(matched["location"]))
        days = pd.factorize(matched["reference_date"])[0]
        values = np.column_stack([matched[SUMMED].to_numpy(float), np.ones(len(matched))])
        cuts = {
            "month": pd.factorize(matched["month"], sort=True),
            "phase": (pd.Index(PHASES).get_indexer(pd.Index(matched["phase"])), pd.Index(PHASES)),
            "nation": (np.where(self.is_nation[places], 0, -1), pd.Index(["nation"])),
        }
        for pair, of_pair in sorted(self.rows_by_pair.items()):
            for cut, (numbers, parts) in cuts.items():
                counted = self.is_nation if cut == "nation" else ~self.is_nation
                for number, part in enumerate(parts):
                    own = of_pair[numbers[of_pair] == number]
                    if rounds := len(np.unique(days[own[counted[places[own]]]])):
                        sums = [np.bincount(places[own], column, len(counted)) for column in values[own].T]
                        rows.append((*pair, cut, part, rounds, *self._measures(np.stack(sums, 1), cut, counted)))
        frame = pd.DataFrame(rows, columns=[*PAIR, *CUT, "rounds", "tasks", *MEASURES])
        return frame.astype(dict.fromkeys(MEASURES, float)).set_index([*PAIR, *CUT])

    def _measures(self, sums: Array, cut: str, counted: Array) -> tuple[float, ...]:
        """The number of tasks and the MEASURES, from each location's sums of SUMMED and its count."""
        totals, pair = Totals(self.problem, {("", ""): sums[None, :, :2]}), ("", "")
        relative = totals.states_and_nation(pair)[1] if cut == "nation" else totals.relative(pair)
        _, _, log_wis, reference_log_wis, in_50, in_95, tasks = sums[counted].sum(0)
        return int(tasks), relative.item(), float(ratio(log_wis, reference_log_wis)), in_50 / tasks, in_95 / tasks

    @cached_property
    def worst_months(self) -> pd.DataFrame:
        """By season and target, the `month` with the highest `log_relative`, and any month's lowest `coverage_95`."""
        table = self.table.reset_index()
        months = table[(table["cut"] == "month") & (table["rounds"] >= FEWEST_ROUNDS)].rename(columns={"part": "month"})
        worst = months.sort_values("log_relative", ascending=False).drop_duplicates(PAIR).set_index(PAIR).sort_index()
        return worst[["month", "log_relative"]].assign(coverage_95=months.groupby(PAIR)["coverage_95"].min())

    @cached_property
    def composites(self) -> pd.DataFrame:
        """The MEASURES by cut and part, as the composite averages them: targets by their weights, seasons equally."""
        table, by = self.table[MEASURES], ["season", *CUT]
        of_target = {target.name: target.weight for target in self.problem.targets}
        weights = table.notna().mul(table.index.get_level_values("target").map(of_target).to_numpy(float), axis=0)
        means = ((table * weights).groupby(by).sum() / weights.groupby(by).sum()).groupby(CUT).mean()
        months = sorted(part for cut, part in means.index if cut == "month")
        order = [*(("month", part) for part in months), *(("phase", part) for part in PHASES), ("nation", "nation")]
        return means.loc[[key for key in order if key in means.index]]
