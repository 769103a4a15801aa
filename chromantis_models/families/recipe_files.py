"""Reading recipes. A file may name another as its `base`, and then lists only what differs."""

from functools import cache
from pathlib import Path
from typing import Any

from chromantis_models.core.config import read_toml
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import BUILT_IN_PROBLEM, Problem
from chromantis_models.core.recipe import Baseline, Mixture, Recipe

BUILT_IN_RECIPES = Path(__file__).parents[1] / "recipes"

AnyRecipe = Recipe | Mixture | Baseline


def built_in_recipe(name: str, **changes: Any) -> Recipe:
    return Recipe.from_fields(with_base({"base": name} | changes, BUILT_IN_RECIPES), name)


def read_recipe(path: Path, problem: Problem) -> AnyRecipe:
    return recipe_from_fields(suited_to(problem, with_base(read_toml(path), path.parent)), str(path))


def recipe_from_fields(fields: dict[str, Any], origin: str) -> AnyRecipe:
    if "members" in fields:
        return Mixture.from_fields(fields, origin)
    return (Baseline if fields.get("family") == "baseline" else Recipe).from_fields(fields, origin)


def suited_to(problem: Problem, fields: dict[str, Any]) -> dict[str, Any]:
    """A recipe's fields with the problem's covariates, and without the built-in problem's signals that it lacks."""
    if "members" in fields or fields.get("family") == "baseline":
        return fields
    declared = {name for signal in problem.signals for name in (signal.name, signal.pathogen)}
    absent = [name for s in _built_in_problem().auxiliary for name in (s.name, s.pathogen) if name not in declared]
    suited = {"covariates": [signal.name for signal in problem.auxiliary if signal.is_covariate]} | fields
    for field in ("covariates", "extra_epidemics"):
        if isinstance(suited.get(field), list):
            suited[field] = [name for name in suited[field] if name not in absent]
    return suited


@cache
def _built_in_problem() -> Problem:
    return Problem.from_file(BUILT_IN_PROBLEM)


def with_base(
    fields: dict[str, Any], folder: Path, within: tuple[Path, ...] = (), library: Path = BUILT_IN_RECIPES
) -> dict[str, Any]:
    """The fields over those of their base: a built-in recipe, a file relative to `folder`, or a name in `library`."""
    if "base" not in fields:
        return fields
    base = fields["base"]
    named = f"{base}.toml"
    candidates = (BUILT_IN_RECIPES / named, folder / str(base), folder / named, library / named)
    path = next((candidate.resolve() for candidate in candidates if candidate.is_file()), None)
    if path is None:
        names = ", ".join(sorted(file.stem for file in BUILT_IN_RECIPES.glob("*.toml")))
        raise ChromantisError(f"There is no recipe {base!r} to use as a base. Name a TOML file, or one of {names}.")
    if path in within:
        raise ChromantisError(f"{path} is its own base. Remove that base.")
    inherited = with_base(read_toml(path), path.parent, (*within, path), library)
    if isinstance(members := inherited.get("members"), dict):
        # Files beside the base are still meant when the heir lies in another folder.
        inherited["members"] = {
            str(path.parent / name) if (path.parent / name).is_file() else name: weight
            for name, weight in members.items()
        }
    return inherited | {name: value for name, value in fields.items() if name != "base"}
