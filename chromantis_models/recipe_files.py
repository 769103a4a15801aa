"""Reading recipes. A file may name another as its `base`, and then lists only what differs."""

from pathlib import Path
from typing import Any

from chromantis_models.config import read_toml
from chromantis_models.exceptions import ChromantisError
from chromantis_models.recipe import Baseline, Mixture, Recipe

BUILT_IN_RECIPES = Path(__file__).parent / "recipes"

AnyRecipe = Recipe | Mixture | Baseline


def built_in_recipe(name: str, **changes: Any) -> Recipe:
    return Recipe.from_fields(with_base({"base": name} | changes, BUILT_IN_RECIPES), name)


def read_recipe(path: Path) -> AnyRecipe:
    return recipe_from_fields(with_base(read_toml(path), path.parent), str(path))


def recipe_from_fields(fields: dict[str, Any], origin: str) -> AnyRecipe:
    if "members" in fields:
        return Mixture.from_fields(fields, origin)
    return (Baseline if fields.get("family") == "baseline" else Recipe).from_fields(fields, origin)


def with_base(fields: dict[str, Any], folder: Path, within: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A base is a built-in recipe's name, or a file relative to `folder`."""
    if "base" not in fields:
        return fields
    base = fields["base"]
    candidates = (BUILT_IN_RECIPES / f"{base}.toml", folder / str(base), folder / f"{base}.toml")
    path = next((candidate.resolve() for candidate in candidates if candidate.is_file()), None)
    if path is None:
        names = ", ".join(sorted(file.stem for file in BUILT_IN_RECIPES.glob("*.toml")))
        raise ChromantisError(f"There is no recipe {base!r} to use as a base. Name a TOML file, or one of {names}.")
    if path in within:
        raise ChromantisError(f"{path} is its own base. Remove that base.")
    inherited = with_base(read_toml(path), path.parent, (*within, path))
    return inherited | {name: value for name, value in fields.items() if name != "base"}
