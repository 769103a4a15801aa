"""A recipe's choices A to F in words, generated from its fields."""

from chromantis_models.core.problem import Inputs
from chromantis_models.core.recipe import Recipe
from chromantis_models.examples.choices import ExampleRecipe
from chromantis_models.revisions.choices import RevisedRecipe


def describe_choices(recipe: Recipe, inputs: Inputs) -> dict[str, str]:
    """A study's table of choices has these columns. A family that wants no histories has made none of them."""
    if not isinstance(recipe, RevisedRecipe):
        unmade = dict.fromkeys(("B error source", "C error signals", "D correction"), "none")
        return (
            {"A histories": "the family's own" if recipe.learns else "none"}
            | unmade
            | {"E inputs": inputs, "F view": "raw"}
        )
    reconstructed = recipe.shape.reconstructed_weeks if isinstance(recipe, ExampleRecipe) else 0
    draws_errors = recipe.history_source == "artificial" or recipe.corrector_examples != "real"
    donors = f"{recipe.error_reference} (prescribed)" if recipe.error_reference else f"{recipe.error_seasons} season(s)"
    return {
        "A histories": _listed(
            recipe.history_source,
            recipe.history_correction and "corrected",
            reconstructed > 0 and f"reconstructs {reconstructed} weeks",
        ),
        "B error source": _listed(recipe.error_generator, recipe.error_matching, donors) if draws_errors else "none",
        "C error signals": _listed(
            f"{recipe.error_signals} ×{recipe.error_strength:g}",
            recipe.error_scope != "all" and recipe.error_scope,
            recipe.clean_share > 0 and f"{recipe.clean_share:.0%} clean",
            recipe.actual_share > 0 and f"{recipe.actual_share:.0%} actual",
        )
        if draws_errors
        else "none",
        "D correction": _listed(
            f"{recipe.corrector_examples} {recipe.corrector_model}",
            f"{recipe.correction_weeks} weeks",
            recipe.correction_ed and "with ED",
        ),
        "E inputs": inputs,
        "F view": recipe.forecast_view,
    }


def _listed(*parts: str | bool) -> str:
    return ", ".join(part for part in parts if isinstance(part, str))
