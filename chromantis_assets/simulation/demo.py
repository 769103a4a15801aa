"""The demo's world, and a home that is set up for it."""

from datetime import date
from pathlib import Path

import tomlkit

from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_assets.simulation.mirror import write_mirror
from chromantis_assets.storage.files import atomic, write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.paths import PROBLEM_FILE
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import BUILT_IN_PROBLEM, Problem
from chromantis_models.core.weeks import WEEK

SEASON = "2025-26"
LOCATIONS = ("US", "01", "06", "08", "12", "17", "25", "27", "36", "41", "48", "53", "56")
FIRST_WEEK, FIRST_RELEASE, LAST_WEEK = date(2021, 8, 7), date(2024, 8, 3), date(2026, 5, 30)
FIRST_ROUND, ROUNDS = date(2025, 10, 18), 28
WEEK_WITHOUT_RELEASE = date(2026, 3, 7)
BRIEFED_ROUND = date(2025, 12, 27)  # in the thick of the season
# The default recipe, with a fraction of its training.
RECIPE = {"base": "default", "epochs": 60, "tuning_steps": 200}
RECIPE_FILE = "demo.toml"
# A view changes no fit, so this study reuses the backtest's.
STUDY = {
    "seasons": [SEASON],
    "recipes": {view: RECIPE | {"forecast_view": view} for view in ("raw", "corrected")},
}


def simulated_problem(locations: tuple[str, ...] = LOCATIONS) -> Problem:
    """The real targets, without the real data's masks and exclusions."""
    real = Problem.from_file(BUILT_IN_PROBLEM)
    targets = [t.model_dump(exclude={"masked", "unscored_locations", "baseline_from"}) for t in real.targets]
    fields = real.model_dump(include={"national", "horizons", "quantile_levels", "coordinates"})
    return Problem.model_validate(fields | {"targets": targets, "locations": locations})


def simulated_home(path: Path, problem: Problem) -> Home:
    """The real auxiliary signals stay declared, so that recipes which name them say that they go without."""
    home = Home(path)
    if home.settings_file.exists() and not home.settings.simulated:
        raise ChromantisError(f"{path} is a home with real data. Give the demo another folder with --out.")
    declared = problem.model_copy(update={"auxiliary": Problem.from_file(BUILT_IN_PROBLEM).auxiliary})
    home.remember(simulated=True, team="simulated")
    write_text(home.paths.own(PROBLEM_FILE), tomlkit.dumps(declared.model_dump(mode="json", exclude_defaults=True)))
    return home


def set_up_demo(folder: Path) -> tuple[Home, Path]:
    """The home, and the mirror to ingest."""
    problem, mirror = simulated_problem(), folder / "simulated-mirror"
    home = simulated_home(folder / "home", problem)
    if not mirror.exists():
        home.remember(production={"recipe": f"../{RECIPE_FILE}"})
        world = SimulatedWorld(problem, FIRST_WEEK, LAST_WEEK, seed=1)
        origins = [week for week in world.weeks if week >= FIRST_RELEASE and week != WEEK_WITHOUT_RELEASE]
        with atomic(mirror) as temporary:
            write_mirror(temporary, world, origins, [FIRST_ROUND + i * WEEK for i in range(ROUNDS)])
    return home, mirror


def write_demo_files(folder: Path) -> tuple[Path, Path]:
    """The recipe and the study."""
    recipe, study = folder / RECIPE_FILE, folder / "simulated-study.toml"
    write_text(recipe, tomlkit.dumps(RECIPE))
    write_text(study, tomlkit.dumps(STUDY))
    return recipe, study
