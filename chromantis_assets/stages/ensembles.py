"""Pooling saved forecasts: a recipe's seeds, and a mixture's recipes. Nothing is fitted here."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from chromantis_assets.stages.baselines import baseline_forecasts
from chromantis_assets.stages.forecast_store import StoredForecasts
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.method import method_digest
from chromantis_assets.stages.plans import FoldPlan, distinct_rounds, evaluation_of
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import digest, read_json, write_text
from chromantis_assets.storage.integrity import is_stored
from chromantis_models.combining.mixtures import COMBINATIONS, mix
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.recipe import MAX_SEEDS, Mixture, Recipe
from chromantis_models.core.threads import in_threads

KEPT_PATHS = 200


@dataclass(frozen=True)
class Seeds:
    count: int | None = None  # by default, as many as each recipe asks for
    first: int = 0

    def __post_init__(self) -> None:
        if self.count is not None and not 1 <= self.count <= MAX_SEEDS:
            raise ChromantisError(f"{self.count} seeds are asked for. Choose from 1 to {MAX_SEEDS}.")

    def of(self, recipe: Recipe) -> range:
        return range(self.first, self.first + (self.count or recipe.seeds))


def pool(workspace: Workspace, key: FoldKey, seeds: Seeds) -> StoredForecasts:
    """Pool the key's forecasts, and remember which seeds that was for the steps that follow."""
    stored = ensemble(workspace, key, seeds)
    write_text(_seeds_file(workspace, key), json.dumps(asdict(seeds)))
    return stored


def current_ensemble(workspace: Workspace, key: FoldKey) -> StoredForecasts:
    """Looked up afresh from the remembered seeds, so it is never that of an older recipe or release."""
    file = _seeds_file(workspace, key)
    return ensemble(
        workspace, key, Seeds(**read_json(file, "Materialize ensemble_forecasts again")) if file.exists() else Seeds()
    )


def _seeds_file(workspace: Workspace, key: FoldKey) -> Path:
    return workspace.home.paths.ensembles / f"{key}.json"


def ensemble(workspace: Workspace, key: FoldKey, seeds: Seeds) -> StoredForecasts:
    """Its `about` says how the forecasts came to be."""
    recipe = workspace.recipes[key.recipe]
    if isinstance(recipe, Recipe):
        return _pool_seeds(FoldPlan(workspace, key, recipe), seeds)
    if isinstance(recipe, Mixture):
        members = [ensemble(workspace, key.for_recipe(name), seeds) for name in recipe.members]
        return _combine(workspace, recipe, members)
    return _baseline(workspace, key)


def finished_seeds(workspace: Workspace, key: FoldKey, seeds: Seeds) -> list[int]:
    """Those with which every member has forecasts."""
    plans = FoldPlan.of_members(workspace, key)
    asked = range(seeds.first, seeds.first + (seeds.count or 1))
    return [seed for seed in asked if all(is_stored(plan.forecasts_file(seed)) for plan in plans)]


def _stored(workspace: Workspace, *inputs: object) -> StoredForecasts:
    """Pooled forecasts span the whole problem, of which their members may know only a part."""
    problem = workspace.problem.model_dump_json(exclude={"scoring", "evaluation"})
    name = digest(method_digest(), problem, *inputs)
    return StoredForecasts(workspace.home.paths.forecasts / f"{name}.safetensors")


def _with_few_paths(forecast: Forecast) -> Forecast:
    return forecast if forecast.paths is None else replace(forecast, paths=forecast.paths[..., :KEPT_PATHS])


def _by_round(
    members: list[StoredForecasts], workspace: Workspace, combine: Callable[[list[Forecast]], Forecast]
) -> list[list[Forecast]]:
    def combined(number: int, draw: int) -> Forecast:
        parts = [member.forecast(number, draw % member.about["draws"]) for member in members]
        return _with_few_paths(combine([part.widened_to(workspace.problem) for part in parts]))

    draws, rounds = max(member.about["draws"] for member in members), len(members[0].about["reference_dates"])
    return [list(in_threads(partial(combined, draw=draw), range(rounds))) for draw in range(draws)]


def _pool_seeds(plan: FoldPlan, seeds: Seeds) -> StoredForecasts:
    asked = seeds.of(plan.recipe)
    files = {seed: file for seed in asked if is_stored(file := plan.forecasts_file(seed))}
    if not files:
        raise ChromantisError(
            f"No seed of {plan.key} has forecasts for the current recipe and data. Materialize backtest_forecasts "
            "first; if every fit diverged, lower the recipe's learning_rate."
        )
    stored = _stored(plan.workspace, plan.key.recipe, asked, plan.notes, *(file.name for file in files.values()))
    if not is_stored(stored.path):
        members = [StoredForecasts(file) for file in files.values()]
        absent = ", ".join(str(seed) for seed in asked if seed not in files)
        notes = plan.notes + ([f"Pooled without the seeds {absent}: diverged or not fitted."] if absent else [])
        first = next(iter(files))
        member = {
            "recipe": plan.key.recipe,
            "seeds": list(files),
            "view": plan.view,
            "notes": notes,
            "fits": [_provenance(fit.fit_folder(first)) for fit in plan.fits],
            **{name: members[0].about[name] for name in ("filled_cells", "newest_cells")},
        }
        stored.write(_by_round(members, plan.workspace, mix), members=[member])
    return stored


def _provenance(fit_folder: Path) -> dict[str, Any]:
    return read_json(fit_folder / "fit.json", "Run the backtest again")["provenance"]


def _combine(workspace: Workspace, mixture: Mixture, members: list[StoredForecasts]) -> StoredForecasts:
    stored = _stored(workspace, mixture, *(member.path.name for member in members))
    if not is_stored(stored.path):
        combine = partial(COMBINATIONS[mixture.combine], weights=list(mixture.members.values()))
        forecasts = _by_round(members, workspace, combine)
        stored.write(forecasts, members=[leaf for member in members for leaf in member.about["members"]])
    return stored


def _baseline(workspace: Workspace, key: FoldKey) -> StoredForecasts:
    if (key.replay or evaluation_of(workspace, key).inputs) != "as_published":
        raise ChromantisError("The baseline forecasts from as_published inputs only. Leave out --inputs.")

    @cache
    def forecasts() -> list[Forecast]:
        return baseline_forecasts(workspace.calendar, distinct_rounds(workspace.rounds(key)))

    # Building its panels is most of the baseline's work, so it is named by what comes of them.
    content = workspace.content_digests.of(("baseline", key.period), lambda: digest(*map(_content, forecasts())))
    stored = _stored(workspace, "baseline", content)
    if not is_stored(stored.path):
        stored.write([forecasts()], members=[])
    return stored


def _content(forecast: Forecast) -> str:
    arrays = (values for values in (forecast.quantiles, forecast.paths) if values is not None)
    return digest(forecast.reference_date, *(hashlib.sha256(values.tobytes()).hexdigest() for values in arrays))
