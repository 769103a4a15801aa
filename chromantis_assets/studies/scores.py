"""Scoring and ranking the stored forecasts that a study entered, by the settings and the truth of now."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from chromantis_assets.backtests.results import task_scores_file
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.stages.forecast_store import StoredForecasts
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.integrity import is_stored
from chromantis_assets.studies.ranking import Totals, paired_difference
from chromantis_models.core.config import Config
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.recipe import View

Files = dict[str, str]  # for each season's fold key, a file in the home's forecasts/


class Entry(Config):
    """The forecasts on which one recipe is ranked. They are empty if none of its seeds finished."""

    label: str
    is_control: bool
    by_seed: dict[int, Files]
    pooled: Files
    by_view: dict[View, Files]


class StudyScorer:
    """The tables of a study's result, from its entries. The control's entry comes first."""

    def __init__(self, workspace: Workspace, entries: Sequence[Entry]) -> None:
        self.workspace, self.entries = workspace, entries
        self.scorer, self.reference = Scorer(workspace.archive), pd.DataFrame()
        if seasons := sorted({FoldKey.parse(key).season for entry in entries for key in entry.pooled}):
            self.scorer.use_reference(seasons)
            self.reference = self.scorer.db.execute("from reference").df()

    def ranking(self) -> pd.DataFrame:
        """A row for each recipe, best first."""
        rows = []
        control: dict[int, Totals] = {}
        for entry in self.entries:
            seeds = {seed: self._totals(self._tasks(files)) for seed, files in entry.by_seed.items()}
            control = seeds if entry.is_control else control
            row: dict[str, Any] = {"recipe": entry.label, "seeds": len(seeds), "mean": np.nan}
            if seeds:
                row |= self._summary(entry, seeds)
                row |= {} if entry.is_control else paired_difference(seeds, control)
            rows.append(row)
        return pd.DataFrame(rows).sort_values("mean", kind="stable", ignore_index=True)

    def diagnostics(self) -> pd.DataFrame:
        """The pooled composite of each recipe in each diagnostic view."""
        rows = []
        for entry in self.entries:
            for view, files in entry.by_view.items():
                totals = self._totals(self._tasks(files))
                pooled = totals.composite(sorted(totals.by_pair)).item()
                rows.append({"recipe": entry.label, "view": view, "pooled": pooled})
        return pd.DataFrame(rows)

    def _tasks(self, files: Files) -> pd.DataFrame:
        parts = []
        for key, name in files.items():
            if not is_stored(path := self.workspace.home.paths.forecasts / name):
                raise ChromantisError(f"The forecasts of {key} are gone. Run the study again.")
            parts.append(pd.read_parquet(task_scores_file(self.workspace, FoldKey.parse(key), StoredForecasts(path))))
        return pd.concat(parts)

    def _totals(self, tasks: pd.DataFrame) -> Totals:
        return Totals.of(tasks, self.reference, self.workspace.problem)

    def _summary(self, entry: Entry, seeds: dict[int, Totals]) -> dict[str, Any]:
        tasks = self._tasks(entry.pooled)
        pooled = self._totals(tasks)
        pairs = sorted(pooled.by_pair)
        summary: dict[str, Any] = {"pairs": len(pairs), "missing": pooled.missing}
        if not pairs:
            return summary
        by_season = {f" {season}": [pair for pair in pairs if pair[0] == season] for season, _ in pairs}
        for suffix, own in ({"": pairs} | by_season).items():
            composites = pd.Series([totals.composite(own).item() for totals in seeds.values()])
            summary |= {f"mean{suffix}": composites.mean(), f"sd{suffix}": composites.std()}
        targets = self.scorer.compare(tasks, detailed=False).targets
        is_complete = len(pairs) == self.reference.groupby(["season", "target"]).ngroups and not pooled.missing
        return summary | {
            "pooled": pooled.composite(pairs).item(),
            "coverage_50": targets["coverage_50"].mean(),
            "coverage_95": targets["coverage_95"].mean(),
            "unicorn": is_complete and all(pooled.relative(pair).item() < 1 for pair in pairs),
        }
