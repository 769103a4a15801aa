"""One round's outlook, from a release or from the baseline."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.targets import Outlook, without_series
from chromantis_assets.production.overrides import with_overrides
from chromantis_assets.production.releases import Member, Release, Releases
from chromantis_assets.stages.baselines import BASELINE_WEEKS
from chromantis_assets.stages.migration import code_version_of
from chromantis_assets.stages.panels import Panels
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.overrides import Override
from chromantis_models.combining.mixtures import evaluate, mix
from chromantis_models.combining.recent_nowcast import pooled_nowcast
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.problem import Problem
from chromantis_models.families.baseline import BaselineRecipe, baseline_forecast

SAMPLE_PATHS = 200  # the most that a hub asks for
SEASON_PATHS = 400


class Outlooks:
    """Forecasts for the rounds that share a deadline.

    It imports the models late, so the baseline works without them.
    """

    def __init__(
        self, workspace: Workspace, round_: Round, overrides: tuple[Override, ...], release: Release | None
    ) -> None:
        self.workspace, self.round, self.overrides, self.release = workspace, round_, overrides, release
        self.problem = Problem.from_stored(release.problem) if release else workspace.problem
        # These four are filled in as the members forecast.
        self.notes: list[str] = []
        self.absent_members: list[str] = []  # those that gave nothing, as for want of the round's files
        self._newest: list[Forecast] = []
        self._families: set[str] = set()

    @cached_property
    def observed(self) -> Panel:
        """The targets as the models may see them."""
        panels = Panels(self.workspace.calendar, self.problem.model_copy(update={"auxiliary": ()}), history_weeks=1)
        return with_overrides(panels.published(self.round.deadline, self.round.origin, BASELINE_WEEKS), self.overrides)

    @cached_property
    def outlook(self) -> Outlook:
        """All that the hubs' files are made from."""
        model = self.release.model.as_model() if self.release else Member(recipe="baseline")
        forecast = evaluate(model, partial(self._seeds, paths=SAMPLE_PATHS), self.problem)
        newest, is_flat = pooled_nowcast(self.observed, self._newest), self._families == {BaselineRecipe().family}
        season = None
        if self.release and self.release.season:
            season = self._widened(mix(self._seeds(self.release.season, SEASON_PATHS)))
        outlook = Outlook(self.observed, _with_paths_first(forecast, season), newest, season, is_flat)
        left_out = [
            [
                any(entry.covers(target.name, location) for entry in self.overrides)
                for location in self.problem.locations
            ]
            for target in self.problem.targets
        ]
        return without_series(outlook, np.array(left_out) | ~forecast.is_given)

    def _seeds(self, member: Member, paths: int) -> list[Forecast]:
        """Each seed's forecast. What their correction models make of horizon -1 is kept for later."""
        if not member.seeds:
            self._families.add(BaselineRecipe().family)
            return [baseline_forecast(self.observed)]
        from chromantis_models.families.forecaster import Forecaster
        from chromantis_models.revisions.corrector import Corrector
        from chromantis_models.revisions.nowcast import nowcast

        verified, families = Releases(self.workspace.home).verified, self.workspace.recipes.families
        fits = [families.load(verified(seed.fit)) for seed in member.seeds]
        # Recipes that differ only in the release's choices share their fits.
        recipe = fits[0].recipe.from_stored(fits[0].recipe.model_dump() | member.choices)
        corrections = [seed.correction for seed in member.seeds if seed.correction]
        distinct = {pinned.name: pinned for pinned in corrections}
        correctors = {name: Corrector.load(verified(pinned)) for name, pinned in distinct.items()}
        published = self.workspace.published(fits[0].problem, recipe.history_weeks, self.round, recipe.weeks_read)
        panel = with_overrides(published, self.overrides)
        predictors = [replace(fit, recipe=recipe) for fit in fits]
        forecaster = Forecaster(predictors, [correctors[pinned.name] for pinned in corrections])
        forecasts = forecaster.forecast(panel, paths=-(-paths // len(fits)))

        self._families.add(recipe.family)
        if correctors:
            self._newest.append(self._widened(nowcast(panel, list(correctors.values()))))
        if code_version_of(fits[0].provenance) != families.of(recipe).code_version:
            self.notes.append(f"The code of the family {recipe.family} has changed since the release was fitted.")
        if not forecasts[0].is_given.any():
            self.absent_members.append(member.recipe)
        return forecasts

    def _widened(self, forecast: Forecast) -> Forecast:
        return forecast.widened_to(self.problem.model_copy(update={"horizons": forecast.problem.horizons}))


def _with_paths_first(forecast: Forecast, season: Forecast | None) -> Forecast:
    """Each target's leading paths are those of the members that have any for it, and then the season recipe's."""
    parts: list[Array] = [] if forecast.paths is None else [forecast.paths]
    if season and season.paths is not None:
        parts.append(season.paths[:, :, list(forecast.problem.horizons)])
    if not parts:
        return forecast
    paths = np.concatenate(parts, -1)
    order = np.isnan(paths).all(axis=(1, 2), keepdims=True).argsort(-1, kind="stable")
    return replace(forecast, paths=np.take_along_axis(paths, order[..., :SAMPLE_PATHS], -1))
