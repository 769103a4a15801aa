"""What a fold key stands for: which fits it needs, what each may learn from, and which rounds each serves."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.method import forecast_code_digest, method_digest
from chromantis_assets.stages.panels import TrainingPanel
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.clock import END_OF_TIME
from chromantis_assets.storage.files import digest
from chromantis_models.core.problem import Evaluation, Problem
from chromantis_models.core.recipe import CorrectionChoices, DataChoices, ErrorChoices, ForecastChoices, Recipe
from chromantis_models.core.weeks import WEEK
from chromantis_models.examples.folds import Fold

COVARIATE_MAY_BE_LATE_BY = 4 * WEEK


def evaluation_of(workspace: Workspace, key: FoldKey) -> Evaluation:
    """Production is always forward, on what was published."""
    if key.reference_date:
        return Evaluation()
    return workspace.problem.evaluation.model_copy(
        update=key.model_dump(include={"folds", "inputs"}, exclude_none=True)
    )


def distinct_rounds(rounds: list[Round]) -> list[Round]:
    """One for each forecast to make: hubs with the same deadline share theirs."""
    return list({(found.reference_date, found.deadline): found for found in rounds}.values())


@dataclass(frozen=True, eq=False)
class FitPlan:
    """One cutoff of a fold."""

    workspace: Workspace
    key: FoldKey
    recipe: Recipe
    rounds: list[Round]
    held_out: str | None

    @property
    def problem(self) -> Problem:
        return self.recipe.narrow(self.workspace.problem)

    @property
    def cutoff(self) -> datetime:
        return self.rounds[0].deadline

    def _at_cutoff(self) -> TrainingPanel:
        return self.workspace.training(self.problem, self.recipe.history_weeks, self.cutoff, self.rounds[0].origin)

    @property
    def fold(self) -> Fold:
        """Not kept: a study has thousands of plans."""
        workspace, recipe = self.workspace, self.recipe
        weeks = recipe.history_weeks
        panel = workspace.final(self.problem, weeks, self.key.season) if self.held_out else self._at_cutoff().panel
        reference = None
        if season := recipe.error_reference:
            reference = panel if season < self.key.season else workspace.final(self.problem, weeks, season)
        return Fold.of(panel, recipe, self.held_out, reference)

    @cached_property
    def data_digest(self) -> str:
        """The recipes of a study mostly share their data, and hashing it takes longer than much that they do."""
        recipe, known = self.recipe, self.workspace.fold_digests
        shaping = recipe.choices(DataChoices), recipe.error_reference, recipe.pretraining_signal
        name = digest(self.problem, shaping, self.key.season, self.cutoff, self.rounds[0].origin, self.held_out)
        if name not in known:
            known[name] = self.fold.digest
        return known[name]

    def folder(self, stage: str, *inputs: object) -> Path:
        return self.workspace.home.paths.models / stage / digest(method_digest(), self.data_digest, *inputs)

    @property
    def bank_folder(self) -> Path:
        return self.folder("error_banks", self.recipe.choices(ErrorChoices))

    def draws_folder(self, seed: int) -> Path:
        return self.folder("histories", self.bank_folder.name, self.recipe.history_draws, seed)

    def correction_folder(self, seed: int) -> Path:
        recipe = self.recipe
        randomness = self.draws_folder(seed).name if recipe.correction_depends_on_seed else None
        return self.folder(
            "corrections",
            recipe.choices(CorrectionChoices),
            recipe.history_correction,
            self.bank_folder.name,
            randomness,
        )

    def fit_folder(self, seed: int) -> Path:
        """The folder of one seed's fit. Where the loss takes the nation's weight from the problem, that names it."""
        folder, problem = self.folder("fits", self.recipe_digest, seed), self.workspace.problem
        if self.recipe.national_weight is not None or not problem.scored_apart:
            return folder
        if _national_weight_in(folder) == problem.national_weight:  # stored without the weight in its name
            return folder
        return self.folder("fits", self.recipe_digest, seed, problem.national_weight)

    @cached_property
    def published_digest(self) -> str:
        """The digest of the panels that were published for the fit's rounds."""
        workspace, problem, weeks = self.workspace, self.problem, self.recipe.history_weeks
        return workspace.content_digests.of(
            ("published", problem, weeks, [(found.deadline, found.origin) for found in self.rounds]),
            lambda: digest(*(workspace.published(problem, weeks, found).digest for found in self.rounds)),
        )

    @property
    def recipe_digest(self) -> str:
        """Of what training depends on, so that recipes which differ only in their view share fits."""
        unused = {*ForecastChoices.model_fields, "refit_weeks"}
        if self.recipe.head != "sampled" or self.recipe.training_draws == "joint":
            unused.add("training_draws")  # stored fits that do not name it were trained so
        return digest(self.recipe.model_dump_json(exclude=unused), self.recipe.needs_validation_fit)

    def provenance(self) -> dict[str, Any]:
        return {
            "recipe_hash": self.recipe_digest,
            "data_hash": self.data_digest,
            "method_hash": method_digest(),
            "cutoff": None if self.held_out else self.cutoff.isoformat(),
            "held_out_season": self.held_out,
            "training_seasons": self.fold.training_seasons,
            "borrowed_cells": 0 if self.held_out else self._at_cutoff().borrowed_cells,
        }


def _national_weight_in(fit_folder: Path) -> float | None:
    """That of the problem on which a stored fit was trained. None if there is no whole fit."""
    try:
        return json.loads((fit_folder / "fit.json").read_bytes())["problem"]["scoring"]["national_weight"]
    except (OSError, ValueError, KeyError):
        return None


class FoldPlan:
    """For a key whose recipe is fitted, unlike a mixture or the baseline."""

    def __init__(self, workspace: Workspace, key: FoldKey, recipe: Recipe) -> None:
        self.workspace, self.key = workspace, key
        self.evaluation = evaluation_of(workspace, key)
        self.rounds = distinct_rounds(workspace.rounds(key))
        self.notes: list[str] = []
        self.recipe = self._with_available_signals(recipe)
        self.inputs = key.replay or self.evaluation.inputs
        self.view = key.view or recipe.forecast_view
        held_out = key.season if self.evaluation.folds == "leave_one_season_out" else None
        served: list[list[Round]] = []
        for found in self.rounds:
            every = None if held_out else recipe.refit_weeks
            if not served or (every and found.reference_date >= served[-1][0].reference_date + every * WEEK):
                served.append([])
            served[-1].append(found)
        self.fits = [FitPlan(workspace, key, self.recipe, rounds, held_out) for rounds in served]
        if recipe.error_reference and recipe.error_reference >= key.season:
            self.notes.append(
                f"Hindsight: error_reference takes reporting errors from {recipe.error_reference}, "
                "which this fold could not have known."
            )

    @classmethod
    def of_members(cls, workspace: Workspace, key: FoldKey) -> list["FoldPlan"]:
        members = workspace.recipes.members(key.recipe)
        return [cls(workspace, key.for_recipe(name), recipe) for name, recipe in members.items()]

    def forecasts_file(self, seed: int) -> Path:
        """The file of one seed's forecasts, named by its fits, the content of what they are shown, and the code."""
        fits = [(plan.fit_folder(seed).name, plan.published_digest) for plan in self.fits]
        use = (self.inputs, self.view, self.recipe.evaluation_members, forecast_code_digest())
        return self.workspace.home.paths.forecasts / f"{digest(fits, use, self._hindsight_digest)}.safetensors"

    @cached_property
    def _hindsight_digest(self) -> str | None:
        """Of what the inputs take from the final values."""
        if self.inputs == "as_published":
            return None
        problem, weeks, season = self.fits[0].problem, self.recipe.history_weeks, self.key.season
        last_origin = max(found.origin for found in self.rounds)

        def work_out() -> str:
            final = self.workspace.final(problem, weeks, season)
            if self.inputs == "prescribed":
                return digest(final.digest, self.evaluation.reference_season or season, self.evaluation.draws)
            return final.between(final.weeks[0], last_origin).digest

        return self.workspace.content_digests.of((self.inputs, problem, weeks, season, last_origin), work_out)

    def _with_available_signals(self, recipe: Recipe) -> Recipe:
        """Drop what the fold could not see at forecast time, and say so."""
        archive, first = self.workspace.archive, self.rounds[0]
        seen_by = first.deadline if self.evaluation.inputs == "as_published" else END_OF_TIME
        covariates, epidemics = [], set()
        for signal in recipe.narrow(self.workspace.problem).auxiliary:
            names = signal.product_of or [signal.name]
            if any(archive.has_signal(name) for name in names):
                epidemics.add(signal.pathogen)
            newest = [archive.newest_week(name, seen_by) for name in names]
            if all(week and week >= first.origin - signal.lag * WEEK - COVARIATE_MAY_BE_LATE_BY for week in newest):
                covariates.append(signal.name)
        kept = {
            "covariates": tuple(name for name in recipe.covariates if name in covariates),
            "extra_epidemics": tuple(name for name in recipe.extra_epidemics if name in epidemics),
        }
        if dropped := [name for name in recipe.covariates if name not in covariates]:
            self.notes.append(f"Fitted without the covariates {', '.join(dropped)}: not available at forecast time.")
        if dropped := [name for name in recipe.extra_epidemics if name not in epidemics]:
            self.notes.append(
                f"Fitted without the extra epidemics {', '.join(dropped)}: no source of them is ingested."
            )
        return recipe.model_copy(update=kept)
