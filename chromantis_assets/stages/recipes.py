"""Finding recipes by name. Built-in ones ship with the package; others live in the home's recipes/ folder."""

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from chromantis_assets.stages.member_files import HubFiles
from chromantis_assets.storage.files import digest, write_text
from chromantis_assets.storage.home import Home
from chromantis_models.combining.mixtures import Pool
from chromantis_models.core.config import read_toml
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.recipe import Mixture, Recipe
from chromantis_models.families.recipe_files import (
    BUILT_IN_RECIPES,
    AnyRecipe,
    recipe_from_fields,
    suited_to,
    with_base,
)
from chromantis_models.families.registry import DEFAULT_FAMILY, Families

NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"


class RecipeBook:
    """The recipes that a home can name. A file means the same by its name as by its path."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.folder = home.paths.recipes
        self.families = Families(home.paths.families, {"hub_files": HubFiles(home)})
        self._unsaved: dict[str, AnyRecipe] = {}

    @property
    def names(self) -> list[str]:
        """The recipes' names, without the copies that commands made, whose names end in a hash."""
        stems = {file.stem for folder in (self.folder, BUILT_IN_RECIPES) for file in folder.glob("*.toml")}
        names = (name for name in stems if re.fullmatch(NAME, name) and "." not in name)
        return sorted(names, key=lambda name: (name != "default", name))

    def __getitem__(self, name: str) -> AnyRecipe:
        """The recipe of a fold key. One that commands were given as a file also goes by that file's name."""
        if "." in name and name not in self._unsaved and not self._file(name):
            # Another process may have named it as a member of one of the home's mixtures, which reading names again.
            for other in self.names:
                with suppress(ChromantisError):
                    self._named(other)
        return self._named(self._newest_copy(name) or name)

    def require_known(self, name: str) -> None:
        """Refuse a name that no recipe has. One whose file has a typo is known."""
        if not (self._file(name) or self._newest_copy(name)):
            self[name]

    def _newest_copy(self, label: str) -> str | None:
        """The name of the last copy that a command saved under the label, unless a recipe is itself named so."""
        if not re.fullmatch(NAME, label) or "." in label or self._file(label):
            return None
        newest = max(self.folder.glob(f"{label}.*.toml"), key=lambda file: file.stat().st_mtime_ns, default=None)
        return newest.stem if newest else None

    def resolve(self, name_or_file: str, folder: Path = Path(), within: tuple[Path, ...] = ()) -> str:
        """The name under which a fold key can find the recipe. Writes nothing until `save`."""
        path = (folder / Path(name_or_file).expanduser()).resolve()
        if self._file(name_or_file) or not (path.is_file() or path.suffix == ".toml"):
            self._named(name_or_file, within)
            return name_or_file
        return self.add(path.stem, self._read(path, within))

    def define(self, label: str, fields: dict[str, Any], changes: dict[str, Any], folder: Path, origin: str) -> str:
        """Name a recipe given by its fields and later `changes`. On a mixture, a recipe's fields go to each member."""
        return self.add(label, self._build(fields, changes, folder, origin))

    def _file(self, name: str) -> Path | None:
        if not re.fullmatch(NAME, name):
            return None
        found = [file for folder in (self.folder, BUILT_IN_RECIPES) if (file := folder / f"{name}.toml").is_file()]
        if len(found) > 1:
            raise ChromantisError(f"{found[0]} has the name of a built-in recipe. Rename it.")
        return found[0] if found else None

    def _named(self, name: str, within: tuple[Path, ...] = ()) -> AnyRecipe:
        if name in self._unsaved:
            return self._unsaved[name]
        if not (file := self._file(name)):
            raise ChromantisError(
                f"There is no recipe or file named {name!r}. Give the path of a TOML file, "
                f"or one of {', '.join(self.names)}."
            )
        return self._read(file.resolve(), within)

    def _read(self, path: Path, within: tuple[Path, ...]) -> AnyRecipe:
        if path in within:
            raise ChromantisError(f"The mixture {path} contains itself. Take it out of its members.")
        return self._build(read_toml(path), {}, path.parent, str(path), (*within, path))

    def _build(
        self, fields: dict[str, Any], changes: dict[str, Any], folder: Path, origin: str, within: tuple[Path, ...] = ()
    ) -> AnyRecipe:
        own, fields = set(fields), with_base(fields, folder, library=self.folder)
        if "members" not in fields:
            return self._changed(fields, changes, origin, own)
        changes = {name: value for name, value in fields.items() if name not in Mixture.model_fields} | changes
        mixture = Mixture.from_fields({name: fields[name] for name in Mixture.model_fields if name in fields}, origin)
        members: dict[str, float] = {}
        for member, weight in mixture.members.items():
            name = self.resolve(member, folder, within)
            if changes:
                name = self.add(label_of(name), self._with_changes(self[name], changes, folder, origin))
            members[name] = members.get(name, 0) + weight
        return mixture.model_copy(update={"members": members})

    def _with_changes(self, recipe: AnyRecipe, changes: dict[str, Any], folder: Path, origin: str) -> AnyRecipe:
        if isinstance(recipe, Mixture):
            return self._build(recipe.model_dump(), changes, folder, origin)
        return self._changed(recipe.model_dump(mode="json"), changes, origin, own=())

    def _changed(self, fields: dict[str, Any], changes: dict[str, Any], origin: str, own: Collection[str]) -> Recipe:
        """Changes are meant for training, so they pass by a family that learns nothing."""
        if self.families[str(fields.get("family", DEFAULT_FAMILY))].recipe.learns:
            fields = suited_to(self.home.problem, fields | changes)
        return recipe_from_fields(fields, origin, self.families, own)

    def add(self, label: str, recipe: AnyRecipe) -> str:
        """The name includes the recipe's hash, so a changed file never takes over an earlier one's results."""
        if isinstance(recipe, Recipe):
            recipe.narrow(self.home.problem)
        content = digest(getattr(recipe, "family", None), recipe.choices(type(recipe)))
        name = f"{re.sub(r'[^A-Za-z0-9]+', '_', label)[:60]}.{content[:8]}"
        self._unsaved[name] = recipe
        return name

    def save(self) -> None:
        """Write the recipes that were named here into the home, where other processes can find them."""
        for name, recipe in self._unsaved.items():
            fields = recipe.model_dump(mode="json", exclude_none=True)
            write_text(self.folder / f"{name}.toml", tomlkit.dumps(fields))

    def members(self, name: str) -> dict[str, Recipe]:
        """The recipes that must be fitted for `name`: itself, or a mixture's members."""
        recipe = self[name]
        if isinstance(recipe, Mixture):
            return {own: leaf for member in recipe.members for own, leaf in self.members(member).items()}
        return {name: recipe}

    def model(self, name: str) -> str | Pool:
        """How `name` is put together from the names in `members`."""
        recipe = self[name]
        if isinstance(recipe, Mixture):
            return Pool(
                [self.model(member) for member in recipe.members], list(recipe.members.values()), recipe.combine
            )
        return name


def label_of(name: str) -> str:
    """A recipe's name as the user gave it, without the hash of a copy."""
    return name.partition(".")[0]
