"""One round's outlook, from a release or from the baseline."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.targets import Outlook, without_series
from chromantis_assets.production.releases import Member, Pinned, Release, Releases
from chromantis_assets.stages.baselines import BASELINE_WEEKS
from chromantis_assets.stages.exclusions import excluded_series
from chromantis_assets.stages.migration import code_version_of
from chromantis_assets.stages.readings import Reading, nowcast_reading
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.overrides import Override
from chromantis_models.combining.mixtures import evaluate, leaves, mix
from chromantis_models.combining.nowcast import nowcast
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Problem
from chromantis_models.families.baseline import BaselineRecipe, baseline_forecast

SAMPLE_PATHS = 200  # the most that a hub asks for
SEASON_PATHS = 400


@dataclass(frozen=True, eq=False)
class Loaded:
    """One member's seeds, ready to forecast."""

    reading: Reading
    forecast: Callable[[Panel, int], list[Forecast]]  # each seed's, with that many paths among them
    family: str


class Outlooks:
    """Forecasts for the rounds that share a deadline.

    It imports the models late, so the baseline works without them.
    """

    def __init__(
        self,
        workspace: Workspace,
        round_: Round,
        overrides: tuple[Override, ...],
        release: Release | None,
        folder_of: Callable[[Pinned], Path] | None = None,
    ) -> None:
        """`folder_of` finds the fits of a release that the home does not store."""
        self._folder_of = folder_of or Releases(workspace.home).verified
        self.workspace, self.round, self.overrides, self.release = workspace, round_, overrides, release
        self.problem = Problem.from_stored(release.problem) if release else workspace.problem
        self.model = release.model if release else Member(recipe="baseline")
        self._of_targets = Reading(self.problem.model_copy(update={"auxiliary": ()}), 1, BASELINE_WEEKS)
        # These are filled in as the members forecast.
        self.notes: list[str] = []
        self.absent_members: list[str] = []  # those that gave nothing, as for want of the round's files
        self._loaded: dict[int, Loaded] = {}

    def shown(self, reading: Reading) -> Panel:
        """What a model may see of the round."""
        return reading.shown(self.workspace, self.round, self.overrides)

    @cached_property
    def observed(self) -> Panel:
        """The targets as the models may see them."""
        return self.shown(self._of_targets)

    @cached_property
    def outlook(self) -> Outlook:
        """All that the hubs' files are made from."""
        forecast, is_flat, season = self.pooled(self.shown)[0], self.is_flat, None
        if self.release and self.release.season:
            season = mix(self._seeds(self.release.season, self.shown, SEASON_PATHS))
            season = season.widened_to(self.problem.model_copy(update={"horizons": season.problem.horizons}))
        newest = nowcast(self.shown(nowcast_reading(self.problem))).of_origin()
        # A longer history can show a zero to be false that the nowcast's shorter one lets pass.
        is_masked = np.isnan(self.observed.target_values[-1])[..., None, None]
        newest = replace(newest, quantiles=np.where(is_masked, np.nan, newest.quantiles))
        outlook = Outlook(self.observed, forecast, newest, season, is_flat)
        return without_series(outlook, excluded_series(self.problem, self.overrides) | ~forecast.is_given)

    @property
    def is_flat(self) -> bool:
        """Whether the model is the flat baseline alone."""
        return {self._load(member).family for member in leaves(self.model.as_model())} == {BaselineRecipe().family}

    def pooled(self, shown: Callable[[Reading], Panel]) -> tuple[Forecast, list[list[Forecast]]]:
        """The model's forecast, with its members' by seed. All data comes from `shown`, so other data can stand in."""
        model = self.model.as_model()
        by_member = {id(member): self._seeds(member, shown, SAMPLE_PATHS) for member in leaves(model)}
        return evaluate(model, lambda member: by_member[id(member)], self.problem), list(by_member.values())

    def _seeds(self, member: Member, shown: Callable[[Reading], Panel], paths: int) -> list[Forecast]:
        loaded = self._load(member)
        forecasts = loaded.forecast(shown(loaded.reading), paths)
        if member.seeds and not forecasts[0].is_given.any():
            self.absent_members.append(member.recipe)
        return forecasts

    def _load(self, member: Member) -> Loaded:
        if not member.seeds:
            return Loaded(self._of_targets, lambda panel, _: [baseline_forecast(panel)], BaselineRecipe().family)
        if id(member) not in self._loaded:
            self._loaded[id(member)] = self._load_fits(member)
        return self._loaded[id(member)]

    def _load_fits(self, member: Member) -> Loaded:
        from chromantis_models.families.forecaster import Forecaster
        from chromantis_models.revisions.corrector import Corrector

        verified, families = self._folder_of, self.workspace.recipes.families
        fits = [families.load(verified(seed.fit)) for seed in member.seeds]
        # Recipes that differ only in the release's choices share their fits.
        recipe = fits[0].recipe.from_stored(fits[0].recipe.model_dump() | member.choices)
        corrections = [seed.correction for seed in member.seeds if seed.correction]
        distinct = {pinned.name: pinned for pinned in corrections}
        correctors = {name: Corrector.load(verified(pinned)) for name, pinned in distinct.items()}
        predictors = [replace(fit, recipe=recipe) for fit in fits]
        forecaster = Forecaster(predictors, [correctors[pinned.name] for pinned in corrections])
        if code_version_of(fits[0].provenance) != families.of(recipe).code_version:
            self.notes.append(f"The code of the family {recipe.family} has changed since the release was fitted.")
        return Loaded(
            Reading(fits[0].problem, recipe.history_weeks, recipe.weeks_read),
            lambda panel, paths: forecaster.forecast(panel, paths=-(-paths // len(fits))),
            recipe.family,
        )
