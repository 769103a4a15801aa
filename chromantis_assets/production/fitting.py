"""Making a release, and finding the one that a round should use."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import chromantis_models
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.production.releases import Member, PinnedSeed, Release, Releases
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.method import method_digest
from chromantis_assets.stages.plans import FitPlan, FoldPlan
from chromantis_assets.stages.recipes import label_of
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import digest
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import ForecastChoices, Mixture, Recipe
from chromantis_models.core.weeks import WEEK, season_of
from chromantis_models.families.recipe_files import read_recipe

log = logging.getLogger(__name__)
SEASON_RECIPE = Path(chromantis_models.__file__).with_name("season_recipe.toml")
SEASON_HORIZONS = tuple(range(35))  # from early October to the end of May


@dataclass(frozen=True, eq=False)
class SeasonPlan(FitPlan):
    @property
    def problem(self) -> Problem:
        return super().problem.model_copy(update={"horizons": SEASON_HORIZONS})


class Blueprint:
    """The recipes and seeds of a release. Checked on construction, before anything is fitted."""

    def __init__(self, workspace: Workspace, recipe: str | None = None, seeds: int | None = None) -> None:
        self.workspace, self.book, self.seeds = workspace, workspace.recipes, Seeds(seeds)
        self.name = self.book.resolve(recipe or workspace.home.settings.production.recipe, workspace.home.path)
        self.members = self.book.members(self.name)
        self.season = self._season_recipe()
        self.releases = Releases(workspace.home)

    def _season_recipe(self) -> Recipe | None:
        home, problem = self.workspace.home, self.workspace.problem
        peaked = {hub.peaks.of for hub in self.workspace.calendar.hubs.values() if hub.peaks}
        pathogens = tuple(target.pathogen for target in problem.targets if target.name in peaked)
        if not pathogens or not self.members:
            return None
        own = home.settings.production.peak_recipe
        recipe = self.book[self.book.resolve(own, home.path)] if own else read_recipe(SEASON_RECIPE, problem)
        if not isinstance(recipe, Recipe) or recipe.head != "sampled":
            raise ChromantisError(f"Peaks need sample paths. Give the peak_recipe, {own}, head = 'sampled'.")
        return recipe.model_copy(update={"pathogens": pathogens})

    @property
    def digest(self) -> str:
        return digest(self._outline(self.name), self.season, self.seeds, self.workspace.problem)

    def _outline(self, name: str) -> object:
        recipe = self.book[name]
        return recipe, [self._outline(member) for member in recipe.members] if isinstance(recipe, Mixture) else []

    def require_view(self, view: str | None) -> None:
        for name, recipe in self.members.items():
            if view not in (None, recipe.forecast_view):
                raise ChromantisError(
                    f"The recipe {name} is ranked in the {recipe.forecast_view} view, so it cannot be released in "
                    f"the {view} view. Set forecast_view = '{view}' in the recipe, and backtest that first."
                )

    def fit(self, reference_date: date, *, automatic: bool = False, notes: Sequence[str] = ()) -> Release:
        """As of the round's first deadline. Stored fits of the same recipe and data are reused."""
        from chromantis_assets.stages import training

        key = FoldKey(recipe=self.name, period=str(reference_date))
        cutoff = self.workspace.rounds(key)[0].deadline
        until = self.workspace.calendar.hubs.leading.spoken(cutoff)
        log.info("Fitting a release of %s on the data published by %s", label_of(self.name), until)
        folds = {name: FoldPlan(self.workspace, key.for_recipe(name), own) for name, own in self.members.items()}
        plans = {name: fold.fits[0] for name, fold in folds.items()}
        season = _season_plan(FoldPlan(self.workspace, key, self.season).fits[0]) if self.season else None
        training.train([(plan, self.seeds.of(plan.recipe)) for plan in (*plans.values(), *filter(None, [season]))])
        notes = [*notes, *(note for fold in folds.values() for note in fold.notes)]
        notes += [
            f"Seed {seed} of {label_of(name)} diverged, and is left out."
            for name, plan in plans.items()
            for seed in self.seeds.of(plan.recipe)
            if training.load_fit(plan, seed).diverged
        ]
        release = Release(
            label=label_of(self.name),
            first_round=reference_date,
            cutoff=cutoff,
            model=self._member(self.name, 1, plans),
            season=self._pinned("season", 1, season) if season else None,
            problem=self.workspace.problem.model_dump(mode="json"),
            method_hash=method_digest(),
            automatic_for=self.digest if automatic else None,
            notes=tuple(dict.fromkeys(notes)),
        )
        self.releases.add(release)
        return release

    def _member(self, name: str, weight: float, plans: dict[str, FitPlan]) -> Member:
        recipe = self.book[name]
        if isinstance(recipe, Mixture):
            members = tuple(self._member(member, share, plans) for member, share in recipe.members.items())
            choices = recipe.model_dump(mode="json", exclude={"members"})
            return Member(recipe=label_of(name), weight=weight, choices=choices, members=members)
        return self._pinned(name, weight, plans[name]) if name in plans else Member(recipe="baseline", weight=weight)

    def _pinned(self, name: str, weight: float, plan: FitPlan) -> Member:
        from chromantis_assets.stages.training import load_fit

        if plan.recipe.error_reference and plan.recipe.error_reference >= plan.key.season:
            raise ChromantisError(f"The recipe {name} takes its errors from the future. Remove its error_reference.")
        pin = self.releases.pin
        seeds = tuple(
            PinnedSeed(seed=seed, fit=pin(plan.fit_folder(seed)), correction=pin(plan.correction_folder(seed)))
            for seed in self.seeds.of(plan.recipe)
            if not load_fit(plan, seed).diverged
        )
        if not seeds:
            raise ChromantisError(f"Every fit of {name} diverged. Lower the recipe's learning_rate.")
        return Member(recipe=label_of(name), weight=weight, choices=plan.recipe.choices(ForecastChoices), seeds=seeds)

    def automatic_release(self, round_: Round) -> Release:
        """The newest that a forecast fitted from these recipes earlier in the season, or else a new one."""
        if usable := self.usable_release(round_):
            return usable
        day, notes = newest_round_with_data(self.workspace, round_.reference_date), []
        if earlier := self._fitted_in_the_season(round_):
            weeks = (day - earlier.first_round) // WEEK
            notes = [f"Fitted again for the round {day}: {weeks} new weeks had come since {earlier.first_round}."]
            log.warning("%s", notes[0])
        else:
            log.warning("No release can serve the round %s, so one is fitted first.", round_.reference_date)
        return self.fit(day, automatic=True, notes=notes)

    def usable_release(self, round_: Round) -> Release | None:
        """The release that `automatic_release` would give without fitting."""
        release = self._fitted_in_the_season(round_)
        if release is None or (weeks := self._refit_weeks) is None:
            return release
        is_due = newest_round_with_data(self.workspace, round_.reference_date) >= release.first_round + weeks * WEEK
        return None if is_due else release

    @property
    def _refit_weeks(self) -> int | None:
        usual = min((hub.refit_weeks for hub in self.workspace.calendar.hubs.values() if hub.refit_weeks), default=None)
        return min((recipe.refit_weeks for recipe in self.members.values() if recipe.refit_weeks), default=usual)

    def _fitted_in_the_season(self, round_: Round) -> Release | None:
        fitted = [
            release
            for release in self.releases.all()
            if release.automatic_for == self.digest
            and release.cutoff <= round_.deadline
            and season_of(release.first_round) == season_of(round_.reference_date)
        ]
        return fitted[-1] if fitted else None


def _season_plan(plan: FitPlan) -> SeasonPlan:
    return SeasonPlan(plan.workspace, plan.key, plan.recipe, plan.rounds, plan.held_out)


def age_note(release: Release, round_: Round) -> str | None:
    """For a hub with `refit_weeks`, a reminder that a release which they pinned or named has fallen behind."""
    weeks = (round_.reference_date - release.first_round) // WEEK
    if round_.host.refit_weeks is None or weeks < round_.host.refit_weeks:
        return None
    return (
        f"The release has not learned from the {weeks} weeks since the round {release.first_round}. "
        "`chromantis release create --promote` fits a new one."
    )


def promoted_release(releases: Releases, round_: Round) -> Release | None:
    """The current release or, for an earlier round, the last one promoted before it that is old enough."""
    candidates = (releases[name] for name in reversed(releases.promoted))
    return next((release for release in candidates if release.cutoff <= round_.deadline), None)


def newest_round_with_data(workspace: Workspace, latest: date = date.max) -> date:
    calendar = workspace.calendar
    for day in sorted((day for day in calendar.reference_dates if day <= latest), reverse=True):
        if any(map(calendar.is_fresh, calendar.listed(day))):
            return day
    calendar.require_local_history(min(latest, max(calendar.reference_dates, default=latest)))
    raise ChromantisError("No listed round has data to fit on. Run `chromantis ingest`, or choose a later --round.")
