"""Finding recipes by name. Built-in ones ship with the package; others live in the home's recipes/ folder."""

import re
from pathlib import Path
from typing import Any

import tomlkit

from chromantis_assets.files import digest, write_text
from chromantis_assets.home import Home
from chromantis_models.config import read_toml
from chromantis_models.exceptions import ChromantisError
from chromantis_models.recipe import Mixture, Recipe
from chromantis_models.recipe_files import (
    BUILT_IN_RECIPES,
    AnyRecipe,
    read_recipe,
    recipe_from_fields,
    suited_to,
    with_base,
)

NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"


class RecipeBook:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.folder = home.path / "recipes"
        self._unsaved: dict[str, AnyRecipe] = {}

    def _files(self) -> dict[str, Path]:
        files = [*sorted(self.folder.glob("*.toml")), *sorted(BUILT_IN_RECIPES.glob("*.toml"))]
        return {file.stem: file for file in files if re.fullmatch(NAME, file.stem)}

    @property
    def names(self) -> list[str]:
        """Without the copies that commands made, whose names end in a hash."""
        return sorted((name for name in self._files() if "." not in name), key=lambda name: (name != "default", name))

    def __getitem__(self, name: str) -> AnyRecipe:
        if name in self._unsaved:
            return self._unsaved[name]
        if name not in (files := self._files()):
            raise ChromantisError(
                f"There is no recipe or file named {name!r}. Give the path of a TOML file, "
                f"or one of {', '.join(self.names)}."
            )
        if files[name].parent != self.folder and (own := self.folder / f"{name}.toml").exists():
            raise ChromantisError(f"{own} has the name of a built-in recipe. Rename it.")
        return read_recipe(files[name], self.home.problem)

    def resolve(self, name_or_file: str, folder: Path = Path(), within: tuple[Path, ...] = ()) -> str:
        """The name under which a fold key can find the recipe. Writes nothing until `save`."""
        path = (folder / Path(name_or_file).expanduser()).resolve()
        if name_or_file in self._files() or not (path.is_file() or path.suffix == ".toml"):
            self.members(name_or_file)
            return name_or_file
        if path in within:
            raise ChromantisError(f"The mixture {path} contains itself. Take it out of its members.")
        return self.define(path.stem, read_toml(path), {}, path.parent, str(path), (*within, path))

    def define(
        self,
        label: str,
        fields: dict[str, Any],
        changes: dict[str, Any],
        folder: Path,
        origin: str,
        within: tuple[Path, ...] = (),
    ) -> str:
        """Name a recipe given by its fields and later `changes`. On a mixture, a recipe's fields go to each member."""
        fields = with_base(fields, folder)
        if "members" not in fields:
            is_fitted = fields.get("family") != "baseline"
            fields = suited_to(self.home.problem, fields | changes if is_fitted else fields)
            return self.add(label, recipe_from_fields(fields, origin))
        changes = {name: value for name, value in fields.items() if name not in Mixture.model_fields} | changes
        mixture = Mixture.from_fields({name: fields[name] for name in Mixture.model_fields if name in fields}, origin)
        members: dict[str, float] = {}
        for member, weight in mixture.members.items():
            name = self.resolve(member, folder, within)
            if changes:
                name = self.define(label_of(name), self[name].model_dump(), changes, folder, origin, within)
            members[name] = members.get(name, 0) + weight
        return self.add(label, mixture.model_copy(update={"members": members}))

    def add(self, label: str, recipe: AnyRecipe) -> str:
        """The name includes the recipe's hash, so a changed file never takes over an earlier one's results."""
        if isinstance(recipe, Recipe):
            recipe.narrow(self.home.problem)
        name = f"{re.sub(r'[^A-Za-z0-9]+', '_', label)[:60]}.{digest(recipe.model_dump_json())[:8]}"
        self._unsaved[name] = recipe
        return name

    def save(self) -> None:
        for name, recipe in self._unsaved.items():
            fields = recipe.model_dump(mode="json", exclude_none=True)
            write_text(self.folder / f"{name}.toml", tomlkit.dumps(fields))

    def members(self, name: str, within: tuple[str, ...] = ()) -> dict[str, Recipe]:
        """The recipes that must be fitted for `name`: itself, or a mixture's members."""
        if name in within:
            raise ChromantisError(f"The mixture {name} contains itself. Take it out of its members.")
        recipe = self[name]
        if isinstance(recipe, Mixture):
            return {n: r for member in recipe.members for n, r in self.members(member, (*within, name)).items()}
        return {name: recipe} if isinstance(recipe, Recipe) else {}


def label_of(name: str) -> str:
    return name.partition(".")[0]
