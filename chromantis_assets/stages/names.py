"""The names under which the stages' results are stored. Each is a digest of all that its result depends on.

Fits and what precedes them go by the versions that their code declares, so that they outlast an upgrade. Forecasts
are quick to make again, and go by the code itself.
"""

from functools import cache
from pathlib import Path
from typing import Any

import chromantis_models
from chromantis_assets.storage.files import digest
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Recipe
from chromantis_models.families.protocol import Family
from chromantis_models.revisions.choices import REVISIONS_VERSION, CorrectionChoices, ErrorChoices, RevisedRecipe


def bank_name(recipe: RevisedRecipe, data: str) -> str:
    """The name of the error bank. `data` is the digest of the fold, here and below."""
    return digest(REVISIONS_VERSION, data, recipe.choices(ErrorChoices))


def histories_name(recipe: RevisedRecipe, data: str, seed: int) -> str:
    """The name of one seed's stored artificial histories."""
    return digest(bank_name(recipe, data), recipe.history_draws, seed)


def correction_name(recipe: RevisedRecipe, data: str, seed: int) -> str:
    """The name of one seed's correction model. Seeds share it unless it draws random numbers."""
    randomness = histories_name(recipe, data, seed) if recipe.correction_depends_on_seed else None
    return digest(bank_name(recipe, data), recipe.choices(CorrectionChoices), recipe.history_correction, randomness)


def recipe_name(recipe: Recipe, problem: Problem) -> str:
    """The digest of what a recipe's training depends on, so that recipes which differ only in their view share fits."""
    return digest(recipe.family, recipe.training_choices(problem))


def fit_name(family: Family[Any], recipe: Recipe, problem: Problem, data: str, seed: int) -> str:
    """The name of one seed's fit. A family that learns nothing has one for all seeds."""
    return digest(family.code_version, recipe_name(recipe, problem), data, seed if recipe.learns else None)


@cache
def model_code_digest() -> str:
    """The digest of `chromantis_models` as it is installed."""
    files = sorted(Path(chromantis_models.__file__).parent.rglob("*.py"))
    return digest(*(file.read_text(encoding="utf-8") for file in files))
