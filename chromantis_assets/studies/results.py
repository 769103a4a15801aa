"""Ranking a study's recipes from their saved forecasts."""

import json
from dataclasses import dataclass, field, replace
from io import StringIO
from pathlib import Path
from typing import Any

import pandas as pd

from chromantis_assets.backtests.old_methods import method_from_notes, upgraded_member, upgraded_method
from chromantis_assets.stages.ensembles import Seeds, ensemble, finished_seeds
from chromantis_assets.stages.plans import evaluation_of
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import read_json, write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.studies.definition import ResolvedStudy
from chromantis_assets.studies.ranking import Entry, Files, StudyScorer
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.revisions.choices import View
from chromantis_models.revisions.descriptions import describe_choices

TABLES = ("ranking", "choices", "diagnostics", "steadiness")
ENTRIES_FILE = "entries.json"


@dataclass(frozen=True)
class StudyResult:
    """What a study found. `ranking` has a row for each recipe, best first:

    - `mean` and `sd` of the seeds' composites, also by season as `mean 2025-26` and `sd 2025-26`;
    - `pooled`, `coverage_50` and `coverage_95` of the seeds' mixture, and whether it is a `unicorn`, which beats
      the reference on every season and target;
    - that mixture's highest log score in any month, `worst_month`, with the target and month, `worst_month_of`; its
      lowest coverage in any, `worst_coverage_95`; and its `national_coverage_95`;
    - `difference` from the control on paired seeds, its 95% interval from `low` to `high`, and `seeds_better`;
    - `seeds` that finished, `pairs` of season and target forecast, and their `missing` tasks.
    """

    name: str
    ranking: pd.DataFrame
    choices: pd.DataFrame  # A to F, and the training seasons
    diagnostics: pd.DataFrame  # pooled composites in other views, which are not ranked
    notes: list[str]
    method: dict[str, Any]  # as a backtest's, with the members of every recipe and season
    steadiness: pd.DataFrame = field(default_factory=pd.DataFrame)  # `Steadiness.composites` of each `recipe`

    @property
    def seasons(self) -> list[str]:
        """The seasons that have their own `mean` and `sd` columns in the ranking."""
        return [column.removeprefix("mean ") for column in self.ranking.columns if column.startswith("mean ")]

    def save(self, home: Home) -> None:
        """Store the result in the study's folder, in place of an earlier one."""
        tables = {name: getattr(self, name).to_json(orient="split", index=False) for name in TABLES}
        write_text(
            _folder(home, self.name) / "result.json",
            json.dumps(tables | {"notes": self.notes, "method": self.method}, indent=1),
        )

    @classmethod
    def load(cls, home: Home, name: str) -> "StudyResult":
        """A study's result as it was last ranked. `current_studies` gives results that are up to date."""
        fields = read_json(_folder(home, name) / "result.json", "Delete it, or run that study again")
        tables = {
            table: pd.read_json(StringIO(fields[table]), orient="split", dtype=False)
            for table in TABLES
            if table in fields
        }
        method = upgraded_method(fields.get("method") or method_from_notes(fields["notes"]))
        return cls(name, notes=fields["notes"], method=method, **tables)

    @classmethod
    def all(cls, home: Home) -> list["StudyResult"]:
        """The stored result of every study in the home, in the order of their names."""
        return [cls.load(home, file.parent.name) for file in sorted(home.paths.studies.glob("*/result.json"))]


def _folder(home: Home, name: str) -> Path:
    return home.paths.studies / name


def save_study(home: Home, study: ResolvedStudy) -> None:
    """Store a study's definition, so that a later step can run and rank it by its name."""
    write_text(_folder(home, study.name) / "study.json", study.model_dump_json(indent=1))


def load_study(home: Home, name: str) -> ResolvedStudy:
    """The definition that `save_study` stored under a name."""
    return ResolvedStudy.model_validate_json((_folder(home, name) / "study.json").read_bytes())


def saved_studies(home: Home) -> list[ResolvedStudy]:
    """Every definition that `save_study` stored, ranked or not."""
    return [load_study(home, file.parent.name) for file in sorted(home.paths.studies.glob("*/study.json"))]


def ranked_forecasts(home: Home, name: str) -> list[Path]:
    """The files of the forecasts on which a study was last ranked, and is ranked again when the data changes."""
    file = _folder(home, name) / ENTRIES_FILE
    entries = map(Entry.from_stored, read_json(file, "Run the study again")["entries"] if file.exists() else [])
    groups = (files for own in entries for files in (*own.by_seed.values(), own.pooled, *own.by_view.values()))
    return [home.paths.forecasts / name for files in groups for name in files.values()]


def rank_study(workspace: Workspace, name: str) -> StudyResult:
    """Rank the study's finished seeds, and store the result with the names of the forecasts behind it."""
    ranker = _Ranker(workspace, load_study(workspace.home, name))
    entries = ranker.entries()
    result = ranker.result(entries)
    _save_ranked(workspace, result, entries)
    return result


def current_studies(workspace: Workspace) -> list[StudyResult]:
    """Every study's result. One that was ranked on other data or settings is ranked again, on the same forecasts."""
    return [_current(workspace, result) for result in StudyResult.all(workspace.home)]


def _current(workspace: Workspace, result: StudyResult) -> StudyResult:
    file = _folder(workspace.home, result.name) / ENTRIES_FILE
    if not file.exists():
        note = "An earlier version ranked this study, by the [scoring] and the data of then. Run it again to update it."
        return replace(result, notes=[*result.notes, note])
    try:
        ranked = read_json(file, "Run the study again")
        if ranked["state"] == workspace.state:
            return result
        entries = [Entry.from_stored(fields) for fields in ranked["entries"]]
        tables: dict[str, Any] = StudyScorer(workspace, entries).tables()
        result = replace(result, **tables)
    except ChromantisError as error:
        unranked = result.ranking[["recipe"]].assign(seeds=0, mean=float("nan"))
        note = f"The ranking is out of date, and cannot be made again. {error}"
        return StudyResult(result.name, unranked, result.choices, pd.DataFrame(), [*result.notes, note], result.method)
    _save_ranked(workspace, result, entries)
    return result


def _save_ranked(workspace: Workspace, result: StudyResult, entries: list[Entry]) -> None:
    result.save(workspace.home)
    ranked = {"state": workspace.state, "entries": [entry.model_dump(mode="json") for entry in entries]}
    write_text(_folder(workspace.home, result.name) / ENTRIES_FILE, json.dumps(ranked))


class _Ranker:
    """Pools a study's finished seeds, and gathers the notes and the method that go with its ranking."""

    def __init__(self, workspace: Workspace, study: ResolvedStudy) -> None:
        self.workspace, self.study = workspace, study
        self.evaluation = evaluation_of(workspace, study.fold_keys()[0])
        deadlines = (r.deadline for season in study.seasons for r in workspace.calendar.scored_rounds(season))
        self.method: dict[str, Any] = self.evaluation.model_dump(include={"folds", "inputs"})
        self.method |= {"members": [], "unknown_revisions": workspace.archive.assumed_signals(deadlines)}
        self.notes = [
            f"{self.evaluation.folds} folds, {self.evaluation.inputs} inputs; the control is {study.control}."
        ]

    def entries(self) -> list[Entry]:
        """Each recipe's forecasts, seed by seed and pooled."""
        study, entries = self.study, []
        for label in study.recipes:
            by_seed = {seed: self._files(label, Seeds(1, seed)) for seed in self._finished_seeds(label)}
            views = study.diagnostic_views if by_seed else ()
            entry = Entry(
                label=label,
                is_control=label == study.control,
                by_seed=by_seed,
                pooled=self._files(label, study.seed_range) if by_seed else {},
                by_view={view: self._files(label, study.seed_range, view) for view in views},
            )
            entries.append(entry)
        return entries

    def result(self, entries: list[Entry]) -> StudyResult:
        """The study's tables and notes, from those entries."""
        tables = StudyScorer(self.workspace, entries).tables()
        ranking = tables["ranking"]
        choices = [row for entry in entries if entry.by_seed for row in self._choices(entry.label)]
        if "pairs" in ranking and ranking["pairs"].nunique() > 1:
            self.notes.append("The recipes forecast different targets: compare their differences, not their means.")
        return StudyResult(
            self.study.name, choices=pd.DataFrame(choices), notes=self.notes, method=self.method, **tables
        )

    def _finished_seeds(self, label: str) -> list[int]:
        study = self.study
        finished = [finished_seeds(self.workspace, study.key(label, s), study.seed_range) for s in study.seasons]
        asked = range(study.first_seed, study.first_seed + study.seeds)
        if failed := [seed for seed in asked if not all(seed in seeds for seeds in finished)]:
            self.notes.append(f"{label}: the seeds {', '.join(map(str, failed))} diverged or are not fitted.")
        return [seed for seed in asked if seed not in failed]

    def _files(self, label: str, seeds: Seeds, view: View | None = None) -> Files:
        keys = (self.study.key(label, season, view) for season in self.study.seasons)
        return {str(key): ensemble(self.workspace, key, seeds).path.name for key in keys}

    def _choices(self, label: str) -> list[dict[str, str]]:
        """One row for each recipe that is fitted: several for a mixture."""
        seasons: dict[str, list[str]] = {}
        for season in self.study.seasons:
            stored = ensemble(self.workspace, self.study.key(label, season), self.study.seed_range)
            for member in map(upgraded_member, stored.about["members"]):
                self.method["members"].append(
                    {name: member[name] for name in ("filled_cells", "newest_cells", "has_hindsight", "notes")}
                )
                seasons.setdefault(member["recipe"], []).append(
                    f"{season}: {' '.join(member['fits'][0]['training_seasons']) if member['fits'] else 'none'}"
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
