"""Small simulated inputs for the tests."""

from datetime import date
from functools import cache

import numpy as np
import tomlkit

from chromantis_assets.simulation.demo import simulated_home, simulated_problem
from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_assets.simulation.mirror import write_mirror
from chromantis_assets.sources.ingest import ingest
from chromantis_assets.sources.planning import plan_ingest
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import Signal
from chromantis_models.core.weeks import WEEK
from chromantis_models.families.recipe_files import recipe_from_fields
from chromantis_models.families.registry import Families

SEASON = "2025-26"
LOCATIONS = ("US", "01", "06", "36", "48", "53", "56")
ROUNDS = [date(2025, 12, 6) + i * WEEK for i in range(5)]
ROUND_WITHOUT_RELEASE = ROUNDS[3]
ORIGINS = [w for w in (date(2025, 4, 5) + i * WEEK for i in range(46)) if w != ROUND_WITHOUT_RELEASE - WEEK]
TINY = {"width": 16, "epochs": 2, "steps_per_epoch": 5, "seeds": 2, "evaluation_members": 32}
TINY |= {"trees": 2, "boosting_rows": 1000}
AUXILIARY = (
    Signal(name="thermometers", pathogen="flu", measure="fever", unit="rate", lag=1),
    Signal(name="old flu", pathogen="old flu", measure="admissions", unit="rate", resembles="flu"),
)


@cache
def small_world():
    return SimulatedWorld(simulated_problem(LOCATIONS), date(2022, 8, 6), ORIGINS[-1], seed=3)


def ingested(folder, world, origins, rounds):
    """A home in the folder, which has read a mirror with those releases and rounds."""
    write_mirror(folder / "mirror", world, origins, rounds)
    home = simulated_home(folder / "home", world.problem)
    ingest(plan_ingest(home, folder / "mirror"))
    return home


def tiny_recipe(**fields):
    """Of the family that the fields name, with those of the tiny sizes that it has."""
    return recipe_from_fields(TINY | fields, "The tiny recipe", Families(), own=fields)


def save_recipe(home, name, **fields):
    path = home.path / "recipes" / f"{name}.toml"
    path.parent.mkdir(exist_ok=True)
    path.write_text(tomlkit.dumps(TINY | fields))
    return path


@cache
def panel(last_week=ROUNDS[0] - WEEK, history_weeks=12, reports_from=date(2024, 1, 6), auxiliary=False):
    """The small world as known after `last_week`, built without a warehouse.

    With `auxiliary`, it also has a covariate, and an extra epidemic that precedes the targets' history.
    """
    world = small_world()
    plain = world.panel(last_week, history_weeks, reports_from)
    values, reports, problem = plain.values, plain.reports, plain.problem
    if auxiliary:
        rates = values[:, :1] / world.population * 1e5
        old = np.concatenate([rates[:60], np.full_like(rates[60:], np.nan)])
        values = np.concatenate([values, rates, old], 1).astype(np.float32)
        values[:40, :-1] = np.nan
        reports = np.concatenate([reports, np.full_like(reports[:, :2], np.nan)], 1)
        reports[:, -2] = reports[:, 0] / world.population[:, None] * 1e5
        problem = problem.model_copy(update={"auxiliary": AUXILIARY})
    return Panel(problem, last_week, world.population.astype(np.float32), values, reports)


def panel_for(recipe, last_week=ROUNDS[0] - WEEK):
    """With just the signals that the recipe reads."""
    whole = panel(last_week, recipe.history_weeks, auxiliary=True)
    return whole.narrowed_to(recipe.narrow(whole.problem), recipe.history_weeks)
