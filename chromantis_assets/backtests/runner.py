"""The order of a backtest and of a release's fit, for the command line, the web UI and the Python API alike."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from chromantis_assets.backtests.results import Backtest, record_backtest, write_hub_files
from chromantis_assets.backtests.stages import FITTING, FORECASTS, SEED_STAGES, SeedStage
from chromantis_assets.stages.ensembles import Seeds, current_ensemble, pool, remember_seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.plans import FoldPlan
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.in_use import in_use


class FoldStage(StrEnum):
    """The stages that follow the seeds' forecasts, by the names of their assets. The others read the ensemble."""

    ENSEMBLE = "ensemble_forecasts"
    SCORES = "scores"
    HUB_FILES = "hub_files"


class StageRunner:
    """Runs the stages in this process. Dagster's runner replaces the two `run_` methods, and so keeps the order."""

    def __init__(self, home: Home) -> None:
        self.home = home

    def backtest(self, key: FoldKey, seeds: Seeds, out: Path | None = None) -> Backtest:
        """Fit, forecast, pool and score a fold. With `out`, also write its hub files there."""
        with in_use(self.home):
            self.forecast_seeds([key], seeds)
            self.pool_and_score([key], seeds, out)
        return Backtest.load(self.home, key)

    def fit(self, keys: Sequence[FoldKey], seeds: Seeds) -> None:
        """Store the fits of the keys' recipes, as a release needs them."""
        self.run_by_seed(FITTING, keys, seeds)
        for key in keys:
            remember_seeds(self.home, key, seeds)

    def forecast_seeds(self, keys: Sequence[FoldKey], seeds: Seeds) -> None:
        """Fit what is missing and forecast each round. A replay fits nothing: it needs a backtest's fits."""
        self.run_by_seed(SEED_STAGES, [key for key in keys if not key.is_replay], seeds)
        self.run_by_seed([FORECASTS], [key for key in keys if key.is_replay], seeds)

    def pool_and_score(self, keys: Sequence[FoldKey], seeds: Seeds, out: Path | None = None) -> None:
        """Pool the seeds' stored forecasts and score them. With `out`, also write hub files there."""
        exports = [FoldStage.HUB_FILES] if out else []
        self.run_by_fold([FoldStage.ENSEMBLE, FoldStage.SCORES, *exports], keys, seeds, out)

    def run_by_seed(self, stages: Sequence[SeedStage], keys: Sequence[FoldKey], seeds: Seeds) -> None:
        """Take the seeds of the keys' recipes through each stage in turn."""
        workspace = Workspace.open(self.home)
        work = [(plan, seeds.of(plan.recipe)) for key in keys for plan in FoldPlan.of_members(workspace, key)]
        for stage in stages:
            stage.run(work)

    def run_by_fold(self, stages: Sequence[FoldStage], keys: Sequence[FoldKey], seeds: Seeds, out: Path | None) -> None:
        """Take each key through the stages."""
        workspace = Workspace.open(self.home)
        for key in keys:
            stored = pool(workspace, key, seeds) if FoldStage.ENSEMBLE in stages else current_ensemble(workspace, key)
            if FoldStage.SCORES in stages:
                record_backtest(workspace, key, stored)
            if FoldStage.HUB_FILES in stages and out:
                write_hub_files(workspace, key, stored, out)
