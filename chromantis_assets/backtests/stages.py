"""The stages that each seed of a recipe goes through, in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from chromantis_assets.stages.plans import FoldPlan
from chromantis_assets.storage.integrity import is_stored

# The recipes to work on, each with its seeds. A stage gets them all at once, so that it can stack what is alike.
Work = Sequence[tuple[FoldPlan, Sequence[int]]]


@dataclass(frozen=True)
class SeedStage:
    """A stage that stores a result for each recipe, fold and seed. It makes only what is not stored yet."""

    name: str  # also that of its asset
    make: Callable[[Work], None]
    results: Callable[[FoldPlan, int], list[Path]]  # each named by what it is made from; none, if the family skips it

    def run(self, work: Work) -> None:
        """Make what is missing. If nothing is, the models' libraries are not even loaded."""
        if not all(self.is_done(plan, seed) for plan, seeds in work for seed in seeds):
            self.make(work)

    def is_done(self, plan: FoldPlan, seed: int) -> bool:
        """Whether the seed's results are stored for the recipe and the data as they are now."""
        return all(map(is_stored, self.results(plan, seed)))


# The stages import the models when they run: torch takes a second to load, and most commands do not need it.


def _draw_histories(work: Work) -> None:
    from chromantis_assets.stages import training

    for plan, seeds in work:
        for fit in plan.fits:
            training.error_bank(fit)
            for seed in seeds:
                training.stored_histories(fit, seed)


def _history_folders(plan: FoldPlan, seed: int) -> list[Path]:
    return [folder for fit in plan.fits for folder in (fit.bank_folder, fit.histories_folder(seed)) if folder]


def _fit_corrections(work: Work) -> None:
    from chromantis_assets.stages import training

    for plan, seeds in work:
        for fit in plan.fits:
            training.correctors(fit, seeds)


def _correction_folders(plan: FoldPlan, seed: int) -> list[Path]:
    return [folder for fit in plan.fits if (folder := fit.correction_folder(seed))]


def _train(work: Work) -> None:
    from chromantis_assets.stages import training

    training.train([(fit, seeds) for plan, seeds in work for fit in plan.fits])


def _fit_folders(plan: FoldPlan, seed: int) -> list[Path]:
    return [fit.fit_folder(seed) for fit in plan.fits]


def _forecast(work: Work) -> None:
    from chromantis_assets.stages.forecasting import forecast_rounds

    for plan, seeds in work:
        forecast_rounds(plan, seeds if plan.recipe.learns else seeds[:1])  # or all would have the same file


def _forecast_files(plan: FoldPlan, seed: int) -> list[Path]:
    return [plan.forecasts_file(seed)]


def has_diverged(plan: FoldPlan, seed: int) -> bool:
    """Whether the seed is fitted and its training failed, so that it will never have forecasts."""
    if not FITS.is_done(plan, seed) or FORECASTS.is_done(plan, seed):
        return False
    from chromantis_assets.stages.training import load_fit

    return any(load_fit(fit, seed).diverged for fit in plan.fits)


HISTORIES = SeedStage("histories", _draw_histories, _history_folders)
CORRECTIONS = SeedStage("correction_models", _fit_corrections, _correction_folders)
FITS = SeedStage("forecasters", _train, _fit_folders)
FORECASTS = SeedStage("backtest_forecasts", _forecast, _forecast_files)

FITTING = (HISTORIES, CORRECTIONS, FITS)
SEED_STAGES = (*FITTING, FORECASTS)
