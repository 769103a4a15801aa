"""Making a release, and finding the one that a round should use."""

import logging
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from pathlib import Path

import chromantis_models
from chromantis_assets.backtests.runner import StageRunner
from chromantis_assets.backtests.stages import FITS
from chromantis_assets.hubs.rounds import Round
from chromantis_assets.production.outlines import recipe_outline, release_outline, stored_outline
from chromantis_assets.production.releases import Member, Pinned, PinnedSeed, Release, Releases
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.names import model_code_digest
from chromantis_assets.stages.plans import FitPlan, FoldPlan
from chromantis_assets.stages.recipes import label_of
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import digest
from chromantis_assets.storage.in_use import in_use
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.recipe import Mixture, Recipe
from chromantis_models.core.weeks import WEEK, season_of
from chromantis_models.revisions.choices import RevisedRecipe

log = logging.getLogger(__name__)
SEASON_RECIPE = Path(chromantis_models.__file__).with_name("season_recipe.toml")
SEASON_LABEL = "season"


class Blueprint:
    """The recipes and seeds of a release. Checked on construction, before anything is fitted."""

    def __init__(
        self,
        workspace: Workspace,
        recipe: str | None = None,
        seeds: int | None = None,
        runner: StageRunner | None = None,
    ) -> None:
        """The `runner` makes the fits: by default, in this process."""
        self.runner = runner or StageRunner(workspace.home)
        self.workspace, self.book, self.seeds = workspace, workspace.recipes, Seeds(seeds)
        self.name = self.book.resolve(recipe or workspace.home.settings.production.recipe, workspace.home.path)
        self.members = self.book.members(self.name)
        self.season = self._season_recipe()
        self.releases = Releases(workspace.home)

    def _season_recipe(self) -> str | None:
        """The name of the recipe whose paths give the peaks, if a hub asks for any."""
        home, problem = self.workspace.home, self.workspace.problem
        peaked = {hub.peaks.of for hub in self.workspace.calendar.hubs.values() if hub.peaks}
        pathogens = tuple(target.pathogen for target in problem.targets if target.name in peaked)
        if not pathogens or not any(recipe.learns for recipe in self.members.values()):
            return None
        own = home.settings.production.peak_recipe
        recipe = self.book[self.book.resolve(own or str(SEASON_RECIPE), home.path)]
        if not isinstance(recipe, Recipe) or not recipe.has_paths:
            raise ChromantisError(f"Peaks need sample paths. Give the peak_recipe, {own}, head = 'sampled'.")
        return self.book.add(SEASON_LABEL, recipe.model_copy(update={"pathogens": pathogens}))

    def fold_keys(self, reference_date: date) -> list[FoldKey]:
        """What must be fitted, with `seeds`, for a release as of that round."""
        key = FoldKey(recipe=self.name, period=str(reference_date))
        return [key, FoldKey(recipe=self.season, period=key.period, reach="season")] if self.season else [key]

    def _folds(self, reference_date: date) -> dict[str, FoldPlan]:
        keys = self.fold_keys(reference_date)
        return {fold.key.recipe: fold for key in keys for fold in FoldPlan.of_members(self.workspace, key)}

    def digest(self, reference_date: date) -> str:
        """Changes with the recipes, the code of the user's families, and what they read for that round from outside."""
        families = self.book.families
        recipes = {name: self.book[name] for name in (*self.members, *filter(None, [self.season]))}
        outside = [
            (families.of(recipe).source_digest, families.of(recipe).outside_inputs(recipe, [reference_date]))
            for recipe in self.members.values()
        ]
        return digest(self.book.model(self.name), recipes, outside, self.seeds)

    def require_view(self, view: str | None) -> None:
        """Refuse a view in which one of the recipes is not ranked."""
        for name, recipe in self.members.items():
            if isinstance(recipe, RevisedRecipe) and view not in (None, recipe.forecast_view):
                raise ChromantisError(
                    f"The recipe {name} is ranked in the {recipe.forecast_view} view, so it cannot be released in "
                    f"the {view} view. Set forecast_view = '{view}' in the recipe, and backtest that first."
                )

    def fit(self, reference_date: date, *, automatic: bool = False, notes: Sequence[str] = ()) -> Release:
        """A release as of the round's first deadline. Stored fits of the same recipe and data are reused."""
        with in_use(self.workspace.home):
            return self._fit(reference_date, automatic, notes)

    def _fit(self, reference_date: date, automatic: bool, notes: Sequence[str]) -> Release:
        from chromantis_assets.stages import training

        folds = self._folds(reference_date)
        if late := [name for name, fold in folds.items() if fold.has_hindsight]:
            raise ChromantisError(
                f"The recipe {label_of(late[0])} cannot be released as of {reference_date}, because it draws on the "
                f"future: {' and '.join(folds[late[0]].hindsight)}. Change the recipe, or choose a later round."
            )
        plans = {name: fold.fits[0] for name, fold in folds.items()}
        cutoff = next(iter(plans.values())).cutoff
        until = self.workspace.calendar.hubs.leading.spoken(cutoff)
        log.info("Fitting a release of %s on the data published by %s", label_of(self.name), until)
        self.book.save()  # the runner may fit in another process
        self.runner.fit(self.fold_keys(reference_date), self.seeds)
        # This finds them all stored, unless an ingest came in between and the runner fitted on newer data.
        FITS.run([(fold, self.seeds.of(fold.recipe)) for fold in folds.values()])
        notes = [*notes, *(note for name in self.members for note in folds[name].notes)]
        pinned = {}
        for name, plan in plans.items():
            asked = self.seeds.of(plan.recipe)
            sound = [seed for seed in asked if not training.load_fit(plan, seed).diverged]
            notes += [
                f"Seed {seed} of {label_of(name)} diverged, and is left out." for seed in asked if seed not in sound
            ]
            pinned[name] = self._pinned(plan, sound, self.releases.pin)
        release = Release(
            label=label_of(self.name),
            first_round=reference_date,
            cutoff=cutoff,
            model=self._member(self.name, pinned),
            season=pinned[self.season] if self.season else None,
            problem=self.workspace.problem.model_dump(mode="json"),
            method_hash=model_code_digest(),
            automatic_for=self._outline(reference_date) if automatic else None,
            notes=tuple(dict.fromkeys(notes)),
        )
        self.releases.add(release)
        return release

    def of_stored_fits(self, fits: Mapping[str, tuple[FitPlan, list[int]]], pin: Callable[[Path], Pinned]) -> Release:
        """A release of each member's plan and seeds, without peaks. Nothing is fitted, and it is not stored."""
        newest = max((plan for plan, _ in fits.values()), key=lambda plan: plan.cutoff)
        return Release(
            label=label_of(self.name),
            first_round=newest.rounds[0].reference_date,
            cutoff=newest.cutoff,
            model=self._member(self.name, {name: self._pinned(*own, pin) for name, own in fits.items()}),
            season=None,
            problem=self.workspace.problem.model_dump(mode="json"),
            method_hash=model_code_digest(),
        )

    def _member(self, name: str, pinned: dict[str, Member]) -> Member:
        recipe = self.book[name]
        if not isinstance(recipe, Mixture):
            return pinned[name]
        members = tuple(
            self._member(member, pinned).model_copy(update={"weight": weight})
            for member, weight in recipe.members.items()
        )
        return Member(recipe=label_of(name), choices={"combine": recipe.combine}, members=members)

    def _pinned(self, plan: FitPlan, seeds: list[int], pin: Callable[[Path], Pinned]) -> Member:
        if not seeds:
            raise ChromantisError(f"Every fit of {plan.key.recipe} diverged. Lower the recipe's learning_rate.")
        recipe, pinned = plan.recipe, []
        for seed in seeds:
            correction = plan.correction_folder(seed)
            pinned.append(
                PinnedSeed(seed=seed, fit=pin(plan.fit_folder(seed)), correction=correction and pin(correction))
            )
        choices = recipe.model_dump(mode="json", include={"seeds", *recipe.used_only_to_forecast})
        return Member(recipe=label_of(plan.key.recipe), choices=choices, seeds=tuple(pinned))

    def _outline(self, reference_date: date) -> str:
        """What a release that is fitted as of that round would be made of."""
        folds, families, problem = self._folds(reference_date), self.book.families, self.workspace.problem

        def of_recipe(name: str) -> object:
            recipe = folds[name].recipe
            return recipe_outline(recipe, problem, self.seeds.of(recipe), families.of(recipe).source_digest)

        return release_outline(self.book.model(self.name), self.season, of_recipe, problem)

    def automatic_release(self, round_: Round) -> Release:
        """The newest that a forecast fitted from these recipes earlier in the season, or else a new one."""
        earlier = self._fitted_in_the_season(round_)
        if earlier and not self._is_refit_due(earlier, round_):
            return earlier
        day, notes = newest_round_with_data(self.workspace, round_.reference_date), []
        if earlier:
            weeks = (day - earlier.first_round) // WEEK
            notes = [f"Fitted again for the round {day}: {weeks} new weeks had come since {earlier.first_round}."]
            log.warning("%s", notes[0])
        else:
            log.warning("No release can serve the round %s, so one is fitted first.", round_.reference_date)
        return self.fit(day, automatic=True, notes=notes)

    def usable_release(self, round_: Round) -> Release | None:
        """The release that `automatic_release` would give without fitting."""
        release = self._fitted_in_the_season(round_)
        return None if release and self._is_refit_due(release, round_) else release

    def _is_refit_due(self, release: Release, round_: Round) -> bool:
        if (weeks := self._refit_weeks) is None:
            return False
        return newest_round_with_data(self.workspace, round_.reference_date) >= release.first_round + weeks * WEEK

    @property
    def _refit_weeks(self) -> int | None:
        usual = min((hub.refit_weeks for hub in self.workspace.calendar.hubs.values() if hub.refit_weeks), default=None)
        return min((recipe.refit_weeks for recipe in self.members.values() if recipe.refit_weeks), default=usual)

    def _fitted_in_the_season(self, round_: Round) -> Release | None:
        season = season_of(round_.reference_date)
        for release in reversed(self.releases.all()):
            is_usable = release.cutoff <= round_.deadline and season_of(release.first_round) == season
            if release.automatic_for and is_usable and self._would_make(release):
                return release
        return None

    def _would_make(self, release: Release) -> bool:
        try:
            outline = self._outline(release.first_round)
        except ChromantisError:  # its round has lost its data, or its hub
            return False
        return outline == release.automatic_for or outline == stored_outline(self.releases, release, self.book.families)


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
    """The last round, up to `latest`, for which some hub had its data."""
    calendar = workspace.calendar
    for day in sorted((day for day in calendar.reference_dates if day <= latest), reverse=True):
        if any(map(calendar.is_fresh, calendar.listed(day))):
            return day
    calendar.require_local_history(min(latest, max(calendar.reference_dates, default=latest)))
    raise ChromantisError("No listed round has data to fit on. Run `chromantis ingest`, or choose a later --round.")
