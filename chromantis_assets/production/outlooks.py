"""One round's outlook, from a release or from the baseline."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from chromantis_assets.hubs.rounds import Round
from chromantis_assets.hubs.targets import Outlook, without_series
from chromantis_assets.production.overrides import with_overrides
from chromantis_assets.production.releases import Member, Release, Releases
from chromantis_assets.stages.baselines import BASELINE_WEEKS
from chromantis_assets.stages.panels import Panels
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.overrides import Override
from chromantis_models.combining.mixtures import COMBINATIONS, mix
from chromantis_models.combining.recent_nowcast import pooled_nowcast
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.panel import Array, Panel
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Recipe
from chromantis_models.families.baseline import baseline_forecast

SAMPLE_PATHS = 200  # the most that a hub asks for
SEASON_PATHS = 400


class Outlooks:
    """For the rounds that share a deadline. The models are imported late: the baseline must work without them."""

    def __init__(
        self, workspace: Workspace, round_: Round, overrides: tuple[Override, ...], release: Release | None
    ) -> None:
        self.workspace, self.round, self.overrides, self.release = workspace, round_, overrides, release
        self.problem = Problem.from_stored(release.problem) if release else workspace.problem
        self._newest: list[Forecast] = []

    @cached_property
    def observed(self) -> Panel:
        """The targets as the models may see them."""
        panels = Panels(self.workspace.calendar, self.problem.model_copy(update={"auxiliary": ()}), history_weeks=1)
        return with_overrides(panels.published(self.round.deadline, self.round.origin, BASELINE_WEEKS), self.overrides)

    @cached_property
    def outlook(self) -> Outlook:
        forecast = self._forecast(self.release.model if self.release else Member(recipe="baseline"))
        newest, season = pooled_nowcast(self.observed, self._newest), None
        if self.release and (member := self.release.season):
            season = self._seeds(member, SEASON_PATHS)[0]
        outlook = Outlook(self.observed, _with_paths_first(forecast, season), newest, season, is_flat=not self._newest)
        left_out = [
            [
                any(entry.covers(target.name, location) for entry in self.overrides)
                for location in self.problem.locations
            ]
            for target in self.problem.targets
        ]
        return without_series(outlook, np.array(left_out) | ~forecast.is_given)

    def _forecast(self, member: Member) -> Forecast:
        if member.members:
            combine = COMBINATIONS[member.choices["combine"]]
            return combine([self._forecast(own) for own in member.members], [own.weight for own in member.members])
        if not member.seeds:
            return self._widened(baseline_forecast(self.observed))
        forecast, newest = self._seeds(member, SAMPLE_PATHS)
        self._newest.append(newest)
        return forecast

    def _seeds(self, member: Member, paths: int) -> tuple[Forecast, Forecast]:
        """The pooled forecast of a recipe's seeds, and their correction models' of horizon -1."""
        from chromantis_models.families.fit import Fit
        from chromantis_models.families.forecaster import Forecaster
        from chromantis_models.revisions.corrector import Corrector
        from chromantis_models.revisions.nowcast import nowcast

        verified = Releases(self.workspace.home).verified
        fits = [Fit.load(verified(seed.fit)) for seed in member.seeds]
        # Recipes that differ only in the release's choices share their fits.
        recipe = Recipe.from_stored(fits[0].recipe.model_dump() | member.choices)
        fits = [replace(fit, recipe=recipe) for fit in fits]
        distinct = {seed.correction.name: seed.correction for seed in member.seeds}
        correctors = {name: Corrector.load(verified(pinned)) for name, pinned in distinct.items()}
        published = self.workspace.published(fits[0].problem, fits[0].recipe.history_weeks, self.round)
        panel = with_overrides(published, self.overrides)
        forecaster = Forecaster(fits, [correctors[seed.correction.name] for seed in member.seeds])
        pooled = mix(forecaster.forecast(panel, paths=-(-paths // len(fits))))
        return self._widened(pooled), self._widened(nowcast(panel, list(correctors.values())))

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
