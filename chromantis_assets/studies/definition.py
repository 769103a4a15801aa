"""A study file: recipes × seasons × seeds, and what to compare them with."""

import itertools
import math
import re
from pathlib import Path
from typing import Any

from pydantic import Field

from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.stages.workspace import Workspace
from chromantis_models.core.config import Config
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Folds, Inputs
from chromantis_models.core.recipe import MAX_SEEDS, Season
from chromantis_models.revisions.choices import RevisedRecipe, View

BUILT_IN_STUDIES = Path(__file__).parent
MAX_RECIPES = 2000


class Design(Config):
    """What a study holds the same for all its recipes: the seasons, the seeds and how they are evaluated."""

    seasons: tuple[Season, ...] = Field(min_length=1)
    seeds: int = Field(3, ge=1, le=MAX_SEEDS)
    first_seed: int = Field(0, ge=0, le=MAX_SEEDS)
    folds: Folds | None = None
    inputs: Inputs | None = None
    control: str | None = None  # by default, the first recipe
    diagnostic_views: tuple[View, ...] = ()


class Study(Design):
    """A study file as it is written, before its grid is expanded."""

    recipes: dict[str, dict[str, Any]] = Field(min_length=1)  # label -> recipe fields, often with a `base`
    every_recipe: dict[str, Any] = Field(default_factory=dict)  # fields set on all of them
    grid: dict[str, list[Any]] = Field(default_factory=dict)  # each recipe is run with each combination


class ResolvedStudy(Design):
    """A study whose recipes have names in the home."""

    name: str
    recipes: dict[str, str]  # label -> name

    @property
    def seed_range(self) -> Seeds:
        """The seeds that every recipe is run with, so that their scores can be paired."""
        return Seeds(self.seeds, self.first_seed)

    def key(self, label: str, season: str, view: View | None = None) -> FoldKey:
        """The fold key of one recipe and season, with the study's folds and inputs."""
        return FoldKey(recipe=self.recipes[label], period=season, folds=self.folds, inputs=self.inputs, view=view)

    def fold_keys(self, view: View | None = None) -> list[FoldKey]:
        """The keys of every recipe and season. Labels that name the same recipe share a key."""
        return list(dict.fromkeys(self.key(label, season, view) for label in self.recipes for season in self.seasons))

    def member_keys(self, book: RecipeBook) -> list[FoldKey]:
        """The keys to fit and forecast. Diagnostic views come last, when the fits that they share are stored."""
        keys = [key for view in (None, *self.diagnostic_views) for key in self.fold_keys(view)]
        return list(dict.fromkeys(key.for_recipe(name) for key in keys for name in book.members(key.recipe)))


def resolve_study(book: RecipeBook, name_or_file: str, only: list[str], **changes: object) -> ResolvedStudy:
    """A study file with its grid expanded and every recipe checked. Nothing is written.

    `only` keeps some of the labels, and the `changes` that are set replace fields of the design.
    """
    built_in = {file.stem: file for file in BUILT_IN_STUDIES.glob("*.toml")}
    path = built_in.get(name_or_file) or Path(name_or_file).expanduser()
    if not path.is_file():
        raise ChromantisError(f"There is no study file {path}. Check the path, or name one of {', '.join(built_in)}.")
    study = Study.from_file(path)
    if not 0 < (count := len(study.recipes) * math.prod(map(len, study.grid.values()))) <= MAX_RECIPES:
        raise ChromantisError(f"{path} makes {count} recipes, and a study takes 1 to {MAX_RECIPES}. Change its grid.")
    if twice := study.grid.keys() & study.every_recipe.keys():
        raise ChromantisError(f"{path} sets {min(twice)} in both grid and every_recipe. Keep one of them.")
    control = study.control or next(iter(study.recipes))
    if unknown := [label for label in (control, *only) if label not in study.recipes]:
        raise ChromantisError(f"{path} has no recipe {unknown[0]!r}. Name one of {', '.join(study.recipes)}.")

    recipes = {}
    for label in sorted(only or study.recipes, key=lambda label: label != control):
        for values in itertools.product(*study.grid.values()):
            point = dict(zip(study.grid, values, strict=True))
            full_label = " ".join([label, *(f"{name}={value}" for name, value in point.items())])
            fields = study.recipes[label] | point
            recipes[full_label] = book.define(full_label, fields, study.every_recipe, path.parent, f"{path}: {label}")
    design = study.model_dump(include=set(Design.model_fields)) | {k: v for k, v in changes.items() if v}
    name = re.sub(r"[^A-Za-z0-9]+", "_", path.stem)
    return ResolvedStudy.from_fields(
        design | {"name": name, "recipes": recipes, "control": next(iter(recipes))}, str(path)
    )


def check_study(study: ResolvedStudy, book: RecipeBook, workspace: Workspace) -> None:
    """Refuse now what would fail after hours of fitting."""
    for season in study.seasons:
        workspace.calendar.require_season(season)
    for label, name in study.recipes.items():
        if "calibrated" in study.diagnostic_views and not all(
            r.needs_validation_fit for r in book.members(name).values() if isinstance(r, RevisedRecipe)
        ):
            raise ChromantisError(
                f"The calibrated view needs a validation fit, and {label} has none. Give it patience, "
                "or take the view out of diagnostic_views."
            )
