"""Reading recipes. A file may name another as its `base`, and then lists only what differs."""

from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from chromantis_models.core.config import read_toml
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import BUILT_IN_PROBLEM, Problem
from chromantis_models.core.recipe import Mixture, Recipe
from chromantis_models.families.registry import DEFAULT_FAMILY, Families

BUILT_IN_RECIPES = Path(__file__).parents[1] / "recipes"
PATH_FIELDS = ("folder", "pretrained_weights")

AnyRecipe = Recipe | Mixture


def built_in_recipe(name: str, **changes: Any) -> Any:
    """One of ours that is no mixture, with some fields changed. It is of its family's class of recipes."""
    return recipe_from_fields(with_base({"base": name} | changes, BUILT_IN_RECIPES), name, Families(), own=changes)


def recipe_from_fields(fields: dict[str, Any], origin: str, families: Families, own: Collection[str]) -> Recipe:
    """The recipe of the family that the fields name.

    The family must know the `own` fields. The others come from a base or a mixture, which may serve several families,
    so those of another family are dropped.
    """
    name = fields.get("family", DEFAULT_FAMILY)
    settings = families[str(name)].recipe
    kept = {
        field: value
        for field, value in fields.items()
        if field in own or settings.takes(field) or not families.knows_field(field)
    }
    for field in kept:
        if field not in own and not families.knows_field(field) and (meant := families.closest_field(field)):
            raise ChromantisError(f"{origin} has the unknown field {field!r} (did you mean {meant!r}?). Correct it.")
    return settings.from_fields(kept | {"family": name}, origin)


def suited_to(problem: Problem, fields: dict[str, Any]) -> dict[str, Any]:
    """A recipe's fields with the problem's covariates, and without the built-in problem's signals that it lacks."""
    declared = {name for signal in problem.signals for name in (signal.name, signal.pathogen)}
    absent = [name for s in _built_in_problem().auxiliary for name in (s.name, s.pathogen) if name not in declared]
    suited = {"covariates": [signal.name for signal in problem.auxiliary if signal.is_covariate]} | fields
    absent += [target.name for target in _built_in_problem().targets if target.name not in declared]
    for field in ("covariates", "extra_epidemics", "unmasked"):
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
    for field in PATH_FIELDS:  # like any path in a recipe, they are relative to the file that gives them
        if isinstance(fields.get(field), str):
            fields = fields | {field: str((folder / Path(fields[field]).expanduser()).resolve())}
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
