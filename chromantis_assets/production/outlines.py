"""Telling whether a stored release is the one that today's recipes would make, so that it is not fitted again."""

from collections.abc import Callable, Iterable
from typing import Any

from chromantis_assets.production.releases import Member, Release, Releases
from chromantis_assets.stages.names import recipe_name
from chromantis_assets.storage.files import digest
from chromantis_models.combining.mixtures import Pool
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.problem import Problem
from chromantis_models.core.recipe import Recipe
from chromantis_models.families.baseline import BaselineRecipe
from chromantis_models.families.protocol import stored_facts
from chromantis_models.families.registry import Families


def recipe_outline(recipe: Recipe, problem: Problem, seeds: Iterable[int], source_digest: str = "") -> object:
    """One recipe's part in a release. Our families' versions are left out, so that an upgrade causes no refit."""
    in_use = recipe.model_dump(mode="json", include=set(recipe.used_only_to_forecast))
    return recipe_name(recipe, problem), sorted(in_use.items()), list(seeds), source_digest


def release_outline(model: Any, season: Any, of_recipe: Callable[[Any], object], problem: Problem) -> str:
    """The digest of a release's make-up. `of_recipe` gives the `recipe_outline` of `season` and of each leaf."""

    def of(part: Any) -> object:
        if isinstance(part, Pool):
            return part.combine, list(map(float, part.weights)), list(map(of, part.members))
        return of_recipe(part)

    return digest(of(model), season and of(season), problem.model_dump_json(exclude_defaults=True))


def stored_outline(releases: Releases, release: Release, families: Families) -> str | None:
    """The outline as the release's own files give it, which is all that one from before 0.4.0 has."""
    problem = Problem.from_stored(release.problem)

    def of_recipe(member: Member) -> object:
        if not member.seeds:
            return recipe_outline(BaselineRecipe(), problem, [0])
        fields = stored_facts(releases.verified(member.seeds[0].fit))["recipe"] | member.choices
        recipe = families[fields["family"]].recipe.from_stored(fields)
        return recipe_outline(recipe, problem, (pinned.seed for pinned in member.seeds))

    try:
        return release_outline(release.model.as_model(), release.season, of_recipe, problem)
    except ChromantisError:  # its files are damaged, or its family is gone
        return None
