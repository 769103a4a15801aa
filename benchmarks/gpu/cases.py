"""What the check runs on: a simulated panel, and recipes of every family of ours."""

from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from benchmarks.training import RECIPES
from chromantis_assets.simulation.epidemics import SimulatedWorld
from chromantis_models.core.panel import Panel
from chromantis_models.core.problem import BUILT_IN_PROBLEM, Problem
from chromantis_models.core.recipe import Mixture, Recipe
from chromantis_models.examples.folds import Fold
from chromantis_models.families.recipe_files import BUILT_IN_RECIPES, recipe_from_fields, suited_to, with_base
from chromantis_models.families.registry import BUILT_IN, Families
from chromantis_models.revisions.jobs import Job, prepare

FIRST_WEEK, FIRST_REPORT, LAST_WEEK = date(2022, 8, 6), date(2024, 11, 2), date(2025, 11, 15)
MOST_HISTORY_WEEKS = 52
# Enough steps for a GPU to replay its graph, and too few for rounding to lead two runs apart.
BRIEF = {"epochs": 1, "steps_per_epoch": 10, "boosting_rows": 1000, "trees": 2, "corrector_model": "chain_ladder"}
BRIEF |= {"tuning_steps": 10}


def simulated_panel(locations: int | None = None) -> Panel:
    """The built-in problem's targets at that many of its locations; by default at all."""
    real = Problem.from_file(BUILT_IN_PROBLEM)
    problem = real.model_copy(update={"auxiliary": (), "locations": real.locations[:locations]})
    return SimulatedWorld(problem, FIRST_WEEK, LAST_WEEK, seed=0).panel(LAST_WEEK, MOST_HISTORY_WEEKS, FIRST_REPORT)


def members_of(name: str, problem: Problem, changes: dict[str, Any]) -> dict[str, Recipe]:
    """A built-in mixture's recipes, or the recipe itself, with those of the changes that their families know."""
    fields = with_base({"base": name}, BUILT_IN_RECIPES)
    if "members" not in fields:
        return {name: _recipe(name, problem, fields | changes)}
    handed_down = {field: value for field, value in fields.items() if field not in Mixture.model_fields} | changes
    return {
        label: recipe
        for member in fields["members"]
        for label, recipe in members_of(member, problem, handed_down).items()
        if recipe.learns
    }


def recipes_of_every_family(problem: Problem, changes: dict[str, Any]) -> dict[str, Recipe]:
    """The default's members, the benchmark's recipes, and any other family of ours that learns without settings."""
    recipes: dict[str, Recipe] = {}
    for name in ("default", *RECIPES):
        recipes |= members_of(name, problem, changes)
    for name in _learning_families():
        if all(recipe.family != name for recipe in recipes.values()):
            recipes[name] = _recipe(name, problem, {"family": name} | changes)
    return recipes


def job_on(panel: Panel, recipe: Recipe, seeds: Sequence[int]) -> Job[Any]:
    """The recipe's job on the whole panel."""
    own = panel.narrowed_to(recipe.narrow(panel.problem), recipe.history_weeks)
    return prepare(recipe, Fold.of(own, recipe), seeds)


def _learning_families() -> Iterator[str]:
    for name, family in BUILT_IN.items():
        if family.recipe.learns and not any(field.is_required() for field in family.recipe.model_fields.values()):
            yield name


def _recipe(name: str, problem: Problem, fields: dict[str, Any]) -> Recipe:
    return recipe_from_fields(suited_to(problem, fields), name, Families(), own=())
