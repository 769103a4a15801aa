"""Finding a family by the name that a recipe gives: one of ours, a file's, or an installed package's."""

import difflib
import hashlib
import linecache
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from chromantis_models.core.exceptions import ChromantisError, cause_of
from chromantis_models.core.recipe import Recipe
from chromantis_models.families.baseline import Baseline
from chromantis_models.families.boosting.family import Boosting
from chromantis_models.families.chronos2.family import Chronos2
from chromantis_models.families.growth.family import Growth
from chromantis_models.families.network.family import Networks
from chromantis_models.families.pretrained.family import Pretrained
from chromantis_models.families.protocol import Family, Predictor, stored_facts
from chromantis_models.families.regressor.family import Regressors

ENTRY_POINT_GROUP = "chromantis.families"
DEFAULT_FAMILY = "network"
BUILT_IN: dict[str, Family[Any]] = {
    "network": Networks(),
    "boosting": Boosting(),
    "pretrained": Pretrained(),
    "growth": Growth(),
    "sklearn": Regressors(),
    "chronos2": Chronos2(),
    "baseline": Baseline(),
}


class Families:
    """The families that recipes may name. A user's is imported only when it is asked for."""

    def __init__(self, folder: Path | None = None, further: Mapping[str, Family[Any]] | None = None) -> None:
        """Each NAME.py in `folder` defines the family NAME."""
        self._folder, self._ours = folder, BUILT_IN | dict(further or {})

    @property
    def names(self) -> list[str]:
        """The families' names: ours, and then the user's."""
        installed = (entry.name for entry in entry_points(group=ENTRY_POINT_GROUP))
        return list(dict.fromkeys([*self._ours, *self._files(), *installed]))

    def __getitem__(self, name: str) -> Family[Any]:
        file = self._files().get(name)
        if name in self._ours:
            if file:
                raise ChromantisError(f"{file} has the name of a built-in family. Rename it.")
            return self._ours[name]
        if file:
            return _defined_in(file, file.read_bytes())
        if family := _installed(name):
            return family
        place = f"define it in {self._folder / f'{name}.py'}, or " if self._folder else ""
        raise ChromantisError(
            f"There is no family {name!r}. Choose one of {', '.join(self.names)}; "
            f"or {place}install the package that has it."
        )

    def of(self, recipe: Recipe) -> Family[Any]:
        """The family that fits the recipe."""
        return self[recipe.family]

    def load(self, folder: Path) -> Predictor[Any]:
        """The predictor that was saved in the folder, whatever its family."""
        return self[stored_facts(folder)["recipe"]["family"]].load(folder)

    def knows_field(self, field: str) -> bool:
        """Whether any family has a setting of that name."""
        return any(field in family.recipe.model_fields for family in self._loadable())

    def closest_field(self, field: str) -> str | None:
        """The setting of any family that the name may be a slip for."""
        names = {name for family in self._loadable() for name in family.recipe.model_fields}
        return next(iter(difflib.get_close_matches(field, sorted(names), n=1)), None)

    def _loadable(self) -> Iterator[Family[Any]]:
        yield from self._ours.values()
        for name in self.names:
            with suppress(ChromantisError):  # a broken family must not stop the recipes of the others
                yield self[name]

    def _files(self) -> dict[str, Path]:
        return {file.stem: file for file in sorted(self._folder.glob("[!._]*.py"))} if self._folder else {}


@cache
def _defined_in(file: Path, source: bytes) -> Family[Any]:
    """The source is part of the key, so a process that runs for weeks sees each edit."""
    module = ModuleType(f"family_{file.stem}_{hashlib.sha256(bytes(file) + source).hexdigest()[:8]}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    linecache.checkcache(str(file))
    try:
        exec(compile(source, file, "exec"), module.__dict__)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        place = f"{file}, line {lines[-1]}," if lines else file
        raise ChromantisError(f"{place} cannot be loaded ({cause_of(error)}). Correct the file.") from None
    defined = [value for value in vars(module).values() if _is_family(value) and value.__module__ == module.__name__]
    if len(defined) != 1:
        raise ChromantisError(f"{file} defines {len(defined)} subclasses of Family. Give it exactly one.")
    return _checked(defined[0], str(file))


def _installed(name: str) -> Family[Any] | None:
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=name):
        try:
            loaded = entry.load()
        except Exception as error:
            raise ChromantisError(
                f"The family {name!r} cannot be loaded from {entry.value} ({cause_of(error)}). Install it again."
            ) from None
        return _checked(loaded, f"The entry point {entry.value}")
    return None


def _is_family(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Family)


@cache
def _checked(kind: type[Family[Any]], origin: str) -> Family[Any]:
    settings = getattr(kind, "recipe", None)
    if not (_is_family(kind) and isinstance(settings, type) and issubclass(settings, Recipe)):
        raise ChromantisError(f"{origin} needs a subclass of Family whose `recipe` is a subclass of Recipe. Set it.")
    if not hasattr(kind, "predictor"):
        raise ChromantisError(f"{origin} does not say which class its fits are. Set the family's `predictor`.")
    family = kind()
    _ = family.source_digest  # of the code as it was loaded, not as it may be edited later
    return family
