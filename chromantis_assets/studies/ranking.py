"""Scoring and ranking the stored forecasts that a study entered, by the settings and the truth of now."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from chromantis_assets.backtests.results import task_scores_file
from chromantis_assets.scoring.comparison import Comparison, Reference
from chromantis_assets.scoring.relative_wis import Totals
from chromantis_assets.scoring.scorer import Scorer
from chromantis_assets.scoring.steadiness import Steadiness
from chromantis_assets.stages.forecast_store import StoredForecasts
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.integrity import is_stored
from chromantis_assets.studies.bootstrap import paired_difference
from chromantis_models.core.config import Config
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.revisions.choices import View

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
        self._composites: dict[str, pd.DataFrame] = {}  # by recipe, of the pooled seeds

    def tables(self) -> dict[str, pd.DataFrame]:
        """The `ranking`, the `diagnostics` and the `steadiness`, as `StudyResult` describes them."""
        ranking = self._ranking()
        ranked = {label: self._composites[label] for label in ranking["recipe"] if label in self._composites}
        steadiness = pd.concat(ranked, names=["recipe"]).reset_index() if ranked else pd.DataFrame()
        return {"ranking": ranking, "diagnostics": self._diagnostics(), "steadiness": steadiness}

    def _ranking(self) -> pd.DataFrame:
        """A row for each recipe, with the best first."""
        rows = []
        control: dict[int, Totals] = {}
        for entry in self.entries:
            seeds = {seed: self._compared(files).totals for seed, files in entry.by_seed.items()}
            control = seeds if entry.is_control else control
            row: dict[str, Any] = {"recipe": entry.label, "seeds": len(seeds), "mean": np.nan}
            if seeds:
                row |= self._summary(entry, seeds)
                row |= {} if entry.is_control else paired_difference(seeds, control)
            rows.append(row)
        return pd.DataFrame(rows).sort_values("mean", kind="stable", ignore_index=True)

    def _diagnostics(self) -> pd.DataFrame:
        """The pooled composite of each recipe in each diagnostic view."""
        rows = []
        for entry in self.entries:
            for view, files in entry.by_view.items():
                compared = self._compared(files)
                pooled = compared.totals.composite(compared.pairs).item()
                rows.append({"recipe": entry.label, "view": view, "pooled": pooled})
        return pd.DataFrame(rows)

    @cached_property
    def _reference(self) -> Reference:
        seasons = {FoldKey.parse(key).season for entry in self.entries for key in entry.pooled}
        return Scorer(self.workspace.archive).reference(sorted(seasons))

    def _compared(self, files: Files) -> Comparison:
        parts = []
        for key, name in files.items():
            if not is_stored(path := self.workspace.home.paths.forecasts / name):
                raise ChromantisError(f"The forecasts of {key} are gone. Run the study again.")
            parts.append(pd.read_parquet(task_scores_file(self.workspace, FoldKey.parse(key), StoredForecasts(path))))
        return Comparison(pd.concat(parts), self._reference)

    def _summary(self, entry: Entry, seeds: dict[int, Totals]) -> dict[str, Any]:
        pooled = self._compared(entry.pooled)
        pairs = pooled.pairs
        if not pairs:
            return {"pairs": 0, "missing": 0}
        targets = pooled.targets.loc[pairs]
        summary: dict[str, Any] = {"pairs": len(pairs), "missing": int(targets["missing"].sum())}
        by_season = {f" {season}": pooled.pairs_of(season) for season, _ in pairs}
        for suffix, own in ({"": pairs} | by_season).items():
            composites = pd.Series([totals.composite(own).item() for totals in seeds.values()])
            summary |= {f"mean{suffix}": composites.mean(), f"sd{suffix}": composites.std()}
        is_complete = len(pooled.matched) == len(self._reference.tasks)
        steadiness = Steadiness(pooled)
        self._composites[entry.label] = steadiness.composites
        summary |= _weakest(steadiness)
        return summary | {
            "pooled": pooled.totals.composite(pairs).item(),
            "coverage_50": targets["coverage_50"].mean(),
            "coverage_95": targets["coverage_95"].mean(),
            "unicorn": is_complete and bool((targets["relative"] < 1).all()),
        }


def _weakest(steadiness: Steadiness) -> dict[str, Any]:
    """The ranking's columns on the worst month of any season and target, and on the nation."""
    cells: dict[str, Any] = {}
    if len(months := steadiness.worst_months.reset_index().dropna()):
        worst = months.iloc[months["log_relative"].argmax()]
        cells["worst_month"], cells["worst_month_of"] = worst["log_relative"], f"{worst['target']}, {worst['month']}"
        cells["worst_coverage_95"] = months["coverage_95"].min()
    if ("nation", "nation") in steadiness.composites.index:
        cells["national_coverage_95"] = steadiness.composites["coverage_95"]["nation", "nation"]
    return cells
