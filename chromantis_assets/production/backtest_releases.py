"""A backtest's fits in the form of a release, so that its rounds can be forecast again as production's can."""

from datetime import date
from pathlib import Path

from chromantis_assets.backtests.results import Backtest
from chromantis_assets.backtests.tracks import backtest_track, can_be_shown
from chromantis_assets.production.fitting import Blueprint
from chromantis_assets.production.releases import Pinned, Release
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.plans import FoldPlan
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.integrity import hashes_of


def backtests_without_hindsight(workspace: Workspace, season: str) -> list[Backtest]:
    """The season's backtests that production could have run, and that still have the problem's horizons and levels."""

    def is_sound(backtest: Backtest) -> bool:
        method = backtest.method
        is_forward = (method["folds"], method["inputs"]) == ("forward", "as_published")
        has_hindsight = any(member["has_hindsight"] for member in method["members"])
        return is_forward and not has_hindsight and can_be_shown(backtest, workspace.problem)

    return [own for own in Backtest.all(workspace.home) if own.key.season == season and is_sound(own)]


def plain_key(workspace: Workspace, recipe: str | None, season: str) -> FoldKey:
    """The key of a backtest with no options of that recipe: by default, of production's."""
    home = workspace.home
    name = workspace.recipes.resolve(recipe or home.settings.production.recipe, Path() if recipe else home.path)
    return FoldKey(recipe=name, period=season)


class BacktestReleases:
    """The releases are never stored, and their fits stay where they are."""

    def __init__(self, workspace: Workspace, backtest: Backtest) -> None:
        self.workspace, self.backtest = workspace, backtest
        self.forecasts = {own.reference_date: own for own in backtest_track(workspace, backtest)}
        self._folds = FoldPlan.of_members(workspace, backtest.key)
        self._folders: dict[str, Path] = {}

    def of(self, reference_date: date) -> Release | None:
        """What forecast the round. None if nothing did, or its fits are not stored for the recipe and data of now."""
        seeds = {member["recipe"]: member["seeds"] for member in self.backtest.method["members"]}
        fits = {
            fold.key.recipe: (plan, seeds[fold.key.recipe])
            for fold in self._folds
            for plan in fold.fits
            if fold.key.recipe in seeds and reference_date in [found.reference_date for found in plan.rounds]
        }
        folders = (
            folder
            for plan, own in fits.values()
            for seed in own
            for folder in filter(None, (plan.fit_folder(seed), plan.correction_folder(seed)))
        )
        if reference_date not in self.forecasts or len(fits) < len(self._folds) or not all(map(Path.exists, folders)):
            return None
        return Blueprint(self.workspace, self.backtest.key.recipe).of_stored_fits(fits, self._pin)

    def folder_of(self, pinned: Pinned) -> Path:
        """Where one of those releases' fits is."""
        return self._folders[pinned.name]

    def _pin(self, folder: Path) -> Pinned:
        pinned = Pinned(files=hashes_of(folder))
        self._folders[pinned.name] = folder
        return pinned
