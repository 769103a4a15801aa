"""Ranking a study's recipes from their saved forecasts."""

import json
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from chromantis_assets.files import read_json, write_text
from chromantis_assets.home import Home
from chromantis_assets.pipeline.ensembles import Seeds, ensemble, finished_seeds
from chromantis_assets.pipeline.plans import evaluation_of
from chromantis_assets.pipeline.ranking import Totals, paired_difference
from chromantis_assets.pipeline.results import task_scores_file
from chromantis_assets.pipeline.scoring import Scorer
from chromantis_assets.pipeline.study_files import ResolvedStudy
from chromantis_assets.pipeline.workspace import Workspace
from chromantis_models.choices import describe_choices
from chromantis_models.recipe import View

TABLES = ("ranking", "choices", "diagnostics")


@dataclass(frozen=True)
class StudyResult:
    """`ranking` has a row for each recipe, best first:

    - `mean` and `sd` of the seeds' composites, also by season as `mean 2025-26` and `sd 2025-26`;
    - `pooled`, `coverage_50` and `coverage_95` of the seeds' mixture, and whether it is a `unicorn`, which beats
      the reference on every season and target;
    - `difference` from the control on paired seeds, its 95% interval from `low` to `high`, and `seeds_better`;
    - `seeds` that finished, `pairs` of season and target forecast, and their `missing` tasks.
    """

    name: str
    ranking: pd.DataFrame
    choices: pd.DataFrame  # A to F, and the training seasons
    diagnostics: pd.DataFrame  # pooled composites in other views, which are not ranked
    notes: list[str]
    method: dict[str, Any] | None = None  # as a backtest's, with the members of every recipe and season

    def save(self, home: Home) -> None:
        tables = {name: getattr(self, name).to_json(orient="split", index=False) for name in TABLES}
        write_text(
            _folder(home, self.name) / "result.json",
            json.dumps(tables | {"notes": self.notes, "method": self.method}, indent=1),
        )

    @classmethod
    def load(cls, home: Home, name: str) -> "StudyResult":
        fields = read_json(_folder(home, name) / "result.json", "Delete it, or run that study again")
        ranking, choices, diagnostics = (
            pd.read_json(StringIO(fields[table]), orient="split", dtype=False) for table in TABLES
        )
        return cls(name, ranking, choices, diagnostics, fields["notes"], fields.get("method"))

    @classmethod
    def all(cls, home: Home) -> list["StudyResult"]:
        return [cls.load(home, file.parent.name) for file in sorted((home.path / "studies").glob("*/result.json"))]


def _folder(home: Home, name: str) -> Path:
    return home.path / "studies" / name


def save_study(home: Home, study: ResolvedStudy) -> None:
    write_text(_folder(home, study.name) / "study.json", study.model_dump_json(indent=1))


def load_study(home: Home, name: str) -> ResolvedStudy:
    return ResolvedStudy.model_validate_json((_folder(home, name) / "study.json").read_bytes())


def rank_study(workspace: Workspace, name: str) -> StudyResult:
    result = _Ranker(workspace, load_study(workspace.home, name)).result()
    result.save(workspace.home)
    return result


class _Ranker:
    def __init__(self, workspace: Workspace, study: ResolvedStudy) -> None:
        self.workspace, self.study = workspace, study
        scorer = Scorer(workspace.archive)
        scorer.use_reference(study.seasons)
        self.reference = scorer.db.execute("from reference").df()
        self.evaluation = evaluation_of(workspace, study.fold_keys()[0])
        deadlines = (r.deadline for season in study.seasons for r in workspace.calendar.scored_rounds(season))
        self.method: dict[str, Any] = self.evaluation.model_dump(include={"folds", "inputs"})
        self.method |= {"members": [], "unknown_revisions": workspace.archive.assumed_signals(deadlines)}
        self.notes = [
            f"{self.evaluation.folds} folds, {self.evaluation.inputs} inputs; the control is {study.control}."
        ]

    def result(self) -> StudyResult:
        rows, choices, diagnostics = [], [], []
        control: dict[int, Totals] = {}
        for label in self.study.recipes:
            seeds = {seed: self._totals(self._tasks(label, Seeds(1, seed))) for seed in self._finished_seeds(label)}
            control = seeds if label == self.study.control else control
            row: dict[str, Any] = {"recipe": label, "seeds": len(seeds), "mean": np.nan}
            if seeds:
                row |= self._summary(label, seeds)
                row |= {} if label == self.study.control else paired_difference(seeds, control)
                choices += self._choices(label)
                diagnostics += [self._diagnostic(label, view) for view in self.study.diagnostic_views]
            rows.append(row)
        ranking = pd.DataFrame(rows).sort_values("mean", kind="stable", ignore_index=True)
        if "pairs" in ranking and ranking["pairs"].nunique() > 1:
            self.notes.append("The recipes forecast different targets: compare their differences, not their means.")
        return StudyResult(
            self.study.name, ranking, pd.DataFrame(choices), pd.DataFrame(diagnostics), self.notes, self.method
        )

    def _finished_seeds(self, label: str) -> list[int]:
        study = self.study
        finished = [finished_seeds(self.workspace, study.key(label, s), study.seed_range) for s in study.seasons]
        asked = range(study.first_seed, study.first_seed + study.seeds)
        if failed := [seed for seed in asked if not all(seed in seeds for seeds in finished)]:
            self.notes.append(f"{label}: the seeds {', '.join(map(str, failed))} diverged or are not fitted.")
        return [seed for seed in asked if seed not in failed]

    def _tasks(self, label: str, seeds: Seeds, view: View | None = None) -> pd.DataFrame:
        keys = (self.study.key(label, season, view) for season in self.study.seasons)
        files = (task_scores_file(self.workspace, key, ensemble(self.workspace, key, seeds)) for key in keys)
        return pd.concat(map(pd.read_parquet, files))

    def _totals(self, tasks: pd.DataFrame) -> Totals:
        return Totals.of(tasks, self.reference, self.workspace.problem)

    def _summary(self, label: str, seeds: dict[int, Totals]) -> dict[str, Any]:
        tasks = self._tasks(label, self.study.seed_range)
        pooled = self._totals(tasks)
        pairs = sorted(pooled.by_pair)
        summary: dict[str, Any] = {"pairs": len(pairs), "missing": pooled.missing}
        if not pairs:
            return summary
        by_season = {f" {season}": [pair for pair in pairs if pair[0] == season] for season, _ in pairs}
        for suffix, own in ({"": pairs} | by_season).items():
            composites = pd.Series([totals.composite(own).item() for totals in seeds.values()])
            summary |= {f"mean{suffix}": composites.mean(), f"sd{suffix}": composites.std()}
        targets = Scorer(self.workspace.archive).compare(tasks, detailed=False).targets
        is_complete = len(pairs) == self.reference.groupby(["season", "target"]).ngroups and not pooled.missing
        return summary | {
            "pooled": pooled.composite(pairs).item(),
            "coverage_50": targets["coverage_50"].mean(),
            "coverage_95": targets["coverage_95"].mean(),
            "unicorn": is_complete and all(pooled.relative(pair).item() < 1 for pair in pairs),
        }

    def _diagnostic(self, label: str, view: View) -> dict[str, Any]:
        totals = self._totals(self._tasks(label, self.study.seed_range, view))
        return {"recipe": label, "view": view, "pooled": totals.composite(sorted(totals.by_pair)).item()}

    def _choices(self, label: str) -> list[dict[str, str]]:
        """One row for each recipe that is fitted: several for a mixture."""
        seasons: dict[str, list[str]] = {}
        for season in self.study.seasons:
            stored = ensemble(self.workspace, self.study.key(label, season), self.study.seed_range)
            for member in stored.about["members"]:
                self.method["members"].append(
                    {name: member[name] for name in ("filled_cells", "newest_cells", "notes")}
                )
                seasons.setdefault(member["recipe"], []).append(
                    f"{season}: {' '.join(member['fits'][0]['training_seasons'])}"
                )
                self.notes += [f"{label}, {season}: {note}" for note in member["notes"]]
                if member["filled_cells"]:
                    share = member["filled_cells"] / member["newest_cells"]
                    self.notes.append(
                        f"{label}, {season}: {share:.0%} of the newest input cells are filled with hindsight."
                    )
        members = self.workspace.recipes.members(self.study.recipes[label])
        return [
            {"recipe": label if len(members) == 1 else f"{label}, part {number}"}
            | describe_choices(recipe, self.evaluation.inputs)
            | {"training seasons": "; ".join(seasons[name])}
            for number, (name, recipe) in enumerate(members.items(), 1)
        ]
