"""What a fold key stands for: which fits it needs, what each may learn from, and which rounds each serves."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.stages.forecast_store import StoredForecasts
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.migration import rename_old_fits
from chromantis_assets.stages.names import (
    bank_name,
    correction_name,
    fit_name,
    histories_name,
    model_code_digest,
    recipe_name,
)
from chromantis_assets.stages.panels import TrainingPanel
from chromantis_assets.stages.recipes import label_of
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.clock import END_OF_TIME
from chromantis_assets.storage.files import digest
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Evaluation, Problem
from chromantis_models.core.recipe import DataChoices, Recipe
from chromantis_models.core.weeks import WEEK
from chromantis_models.examples.folds import Fold
from chromantis_models.families.protocol import Family
from chromantis_models.revisions.bank import ErrorBank
from chromantis_models.revisions.choices import RevisedRecipe, view_of

COVARIATE_MAY_BE_LATE_BY = 4 * WEEK
SEASON_HORIZONS = tuple(range(35))  # from early October to the end of May


def evaluation_of(workspace: Workspace, key: FoldKey) -> Evaluation:
    """The key's kind of folds and inputs. Production is always forward, on what was published."""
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
    """One cutoff of a fold: what its fits learn from, where they are stored, and the rounds that they serve."""

    workspace: Workspace
    key: FoldKey
    recipe: Recipe
    rounds: list[Round]
    held_out: str | None

    @cached_property
    def family(self) -> Family[Any]:
        """The family that fits the recipe."""
        return self.workspace.recipes.families.of(self.recipe)

    @property
    def revised(self) -> RevisedRecipe | None:
        """The recipe, if its family wants artificial histories and a correction model."""
        return self.recipe if isinstance(self.recipe, RevisedRecipe) else None

    @property
    def problem(self) -> Problem:
        """The signals that the recipe reads, and the horizons that the key asks for."""
        problem = self.recipe.narrow(self.workspace.problem)
        return problem.model_copy(update={"horizons": SEASON_HORIZONS}) if self.key.reach else problem

    @property
    def cutoff(self) -> datetime:
        """The instant after which nothing is learned: the first round's deadline."""
        return self.rounds[0].deadline

    def _at_cutoff(self) -> TrainingPanel:
        return self.workspace.training(self.problem, self.recipe.history_weeks, self.cutoff, self.rounds[0].origin)

    @property
    def fold(self) -> Fold:
        """The data to learn from. It is not kept, since a study has thousands of plans."""
        workspace, recipe = self.workspace, self.recipe
        weeks = recipe.history_weeks
        panel = workspace.final(self.problem, weeks, self.key.season) if self.held_out else self._at_cutoff().panel
        reference = None
        if season := error_reference_of(recipe):
            reference = panel if season < self.key.season else workspace.final(self.problem, weeks, season)
        return Fold.of(panel, recipe, self.held_out, reference)

    @cached_property
    def data_digest(self) -> str:
        """The digest of the fold. A study's recipes mostly share theirs, and hashing is slow, so it is remembered."""
        recipe, known = self.recipe, self.workspace.fold_digests
        if not recipe.learns:
            return digest(self.problem.model_dump_json(exclude_defaults=True))
        shaping = recipe.choices(DataChoices), error_reference_of(recipe), recipe.further_signals
        name = digest(self.problem, shaping, self.key.season, self.cutoff, self.rounds[0].origin, self.held_out)
        if name not in known:
            fold = self.fold
            rename_old_fits(self.workspace.home, fold)
            known[name] = fold.digest
        return known[name]

    def fit_folder(self, seed: int) -> Path:
        """The folder of one seed's fit."""
        name = fit_name(self.family, self.recipe, self.workspace.problem, self.data_digest, seed)
        return self.workspace.home.paths.fits / name

    @property
    def bank_folder(self) -> Path | None:
        """The folder of the fold's error bank, if the family wants one."""
        banks = self.workspace.home.paths.error_banks
        return banks / bank_name(self.revised, self.data_digest) if self.revised else None

    def donor_weeks(self, bank: ErrorBank | None) -> dict[str, int]:
        """How many weeks of real reports lend their errors to each target."""
        counts = bank.donor_counts() if bank else ()
        return dict(zip((target.name for target in self.problem.targets), counts, strict=False))

    def histories_folder(self, seed: int) -> Path | None:
        """The folder of one seed's artificial histories, unless the recipe only ever draws afresh, or wants none."""
        if not (recipe := self.revised) or not recipe.stores_histories:
            return None
        return self.workspace.home.paths.histories / histories_name(recipe, self.data_digest, seed)

    def correction_folder(self, seed: int) -> Path | None:
        """The folder of one seed's correction model, if the family wants one."""
        corrections = self.workspace.home.paths.corrections
        return corrections / correction_name(self.revised, self.data_digest, seed) if self.revised else None

    def published(self, round_: Round) -> Panel:
        """What the fits are shown of a round."""
        return self.workspace.published(self.problem, self.recipe.history_weeks, round_, self.recipe.weeks_read)

    @cached_property
    def published_digests(self) -> list[str]:
        """For each of the fit's rounds, the digest of all that it is forecast from."""
        recipe, times = self.recipe, [(found.deadline, found.origin) for found in self.rounds]
        panels = self.workspace.content_digests.of(
            ("published", self.problem, recipe.history_weeks, recipe.weeks_read, times),
            lambda: " ".join(self.published(found).digest for found in self.rounds),
        )
        outside = (self.family.outside_inputs(recipe, [found.reference_date]) for found in self.rounds)
        return [own + other for own, other in zip(panels.split(), outside, strict=True)]

    def provenance(self) -> dict[str, Any]:
        """What is stored with each fit about its code, its recipe and its data."""
        facts = {
            "family": self.recipe.family,
            "code_version": self.family.code_version,
            "recipe_hash": recipe_name(self.recipe, self.workspace.problem),
        }
        if not self.recipe.learns:
            return facts
        return facts | {
            "data_hash": self.data_digest,
            "cutoff": None if self.held_out else self.cutoff.isoformat(),
            "held_out_season": self.held_out,
            "training_seasons": self.fold.training_seasons,
            "borrowed_cells": 0 if self.held_out else self._at_cutoff().borrowed_cells,
        }


def error_reference_of(recipe: Recipe) -> str | None:
    """The season whose reporting errors the recipe prescribes for every fold, if any."""
    return recipe.error_reference if isinstance(recipe, RevisedRecipe) else None


class FoldPlan:
    """A key whose recipe is no mixture: its rounds, and the fits that serve them."""

    def __init__(self, workspace: Workspace, key: FoldKey, recipe: Recipe) -> None:
        self.workspace, self.key = workspace, key
        self.evaluation = evaluation_of(workspace, key)
        self.rounds = distinct_rounds(workspace.rounds(key))
        self.notes: list[str] = []
        recipe = self._or_stand_in(recipe)
        self.recipe = self._with_available_signals(recipe)
        self.inputs = key.replay or self.evaluation.inputs
        self.view = key.view if key.view and isinstance(recipe, RevisedRecipe) else view_of(recipe)
        held_out = key.season if self.evaluation.folds == "leave_one_season_out" else None
        served: list[list[Round]] = []
        for found in self.rounds:
            every = None if held_out else recipe.refit_weeks
            if not served or (every and found.reference_date >= served[-1][0].reference_date + every * WEEK):
                served.append([])
            served[-1].append(found)
        self.fits = [FitPlan(workspace, key, self.recipe, rounds, held_out) for rounds in served]
        recipe.require_inputs()
        self.hindsight = self._hindsight()
        self.has_hindsight = bool(self.hindsight)
        self.notes += [f"Hindsight: {use}, which this fold could not have known." for use in self.hindsight]

    @classmethod
    def of_members(cls, workspace: Workspace, key: FoldKey) -> list["FoldPlan"]:
        """The plan of each of a mixture's recipes, or of the key's own."""
        members = workspace.recipes.members(key.recipe)
        return [cls(workspace, key.for_recipe(name), recipe) for name, recipe in members.items()]

    def forecasts_file(self, seed: int) -> Path:
        """The file of one seed's forecasts, named by its fits, the content of what they are shown, and the code."""
        model = self.fits[0].fit_folder(seed).name, self._use
        return StoredForecasts.named(self.workspace.home.paths.forecasts, model, self.round_names(seed)).path

    def round_names(self, seed: int) -> list[str]:
        """For each round, the digest of all that one seed's forecast of it depends on."""
        fits = {plan: plan.fit_folder(seed).name for plan in self.fits}
        return [digest(fit, shown, self._use) for plan, fit in fits.items() for shown in plan.published_digests]

    @cached_property
    def _use(self) -> str:
        """The digest of how the fits are used."""
        sampling = self.recipe.model_dump(include=set(self.recipe.used_only_to_forecast) - {"forecast_view"})
        return digest(self.inputs, self.view, sampling, model_code_digest(), self._hindsight_digest)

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

    def _hindsight(self) -> list[str]:
        """A clause for each thing that the recipe takes from after the fold's cutoff."""
        uses = []
        if (reference := error_reference_of(self.recipe)) and reference >= self.key.season:
            uses.append(f"error_reference takes reporting errors from {reference}")
        if (learned_until := self.recipe.weights_cutoff()) and learned_until > self.fits[0].cutoff:
            uses.append(f"the pretrained weights date from {learned_until:%Y-%m-%d}")
        return uses

    def _or_stand_in(self, recipe: Recipe) -> Recipe:
        """The recipe or, if the first round has too little history for it, the one that it names for that case."""
        workspace, first = self.workspace, self.rounds[0]
        # Counting the published weeks is quick, and settles all but the short histories.
        if not recipe.stand_in or workspace.calendar.weeks_known(first) >= 2 * recipe.fewest_weeks:
            return recipe
        weeks = FitPlan(workspace, self.key, recipe, self.rounds, None).fold.panel.has_targets.sum()
        if weeks >= recipe.fewest_weeks:
            return recipe
        stand_in = workspace.recipes[workspace.recipes.resolve(recipe.stand_in, workspace.home.path)]
        if not isinstance(stand_in, Recipe):
            raise ChromantisError(f"The stand_in {recipe.stand_in} is a mixture. Name one of its members.")
        self.notes.append(
            f"There are {weeks} weeks of history and {label_of(self.key.recipe)} needs {recipe.fewest_weeks}, "
            f"so {recipe.stand_in} stands in for it."
        )
        return stand_in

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
