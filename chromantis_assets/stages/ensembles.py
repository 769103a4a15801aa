"""Pooling saved forecasts: a recipe's seeds, and a mixture's recipes. Nothing is fitted here."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from chromantis_assets.stages.forecast_store import StoredForecasts
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.names import model_code_digest
from chromantis_assets.stages.plans import FoldPlan
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.files import digest, read_json, write_text
from chromantis_assets.storage.home import Home
from chromantis_assets.storage.integrity import is_stored
from chromantis_models.combining.mixtures import evaluate
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.forecast import Forecast
from chromantis_models.core.recipe import MAX_SEEDS, Recipe
from chromantis_models.core.threads import in_threads
from chromantis_models.families.protocol import FACTS_FILE

KEPT_PATHS = 200


@dataclass(frozen=True)
class Seeds:
    """Which seeds a command asks for."""

    count: int | None = None  # by default, as many as each recipe asks for
    first: int = 0
    skipped: tuple[int, ...] = ()  # among the `count` from `first` on

    def __post_init__(self) -> None:
        if self.count is not None and not 1 <= self.count <= MAX_SEEDS:
            raise ChromantisError(f"{self.count} seeds are asked for. Choose from 1 to {MAX_SEEDS}.")

    @classmethod
    def exactly(cls, numbers: Collection[int]) -> "Seeds":
        """Just those seeds, for every recipe."""
        span = range(min(numbers), max(numbers) + 1)
        return cls(len(span), span.start, tuple(seed for seed in span if seed not in numbers))

    def of(self, recipe: Recipe) -> Sequence[int]:
        """The recipe's seeds. One serves a family that learns nothing."""
        span = range(self.first, self.first + ((self.count or recipe.seeds) if recipe.learns else 1))
        return [seed for seed in span if seed not in self.skipped] if self.skipped else span


def pool(workspace: Workspace, key: FoldKey, seeds: Seeds) -> StoredForecasts:
    """Pool the key's forecasts, and remember which seeds that was for the steps that follow."""
    stored = ensemble(workspace, key, seeds)
    remember_seeds(workspace.home, key, seeds)
    return stored


def current_ensemble(workspace: Workspace, key: FoldKey) -> StoredForecasts:
    """The ensemble of the remembered seeds. It is looked up afresh, so it is never that of an older recipe."""
    return ensemble(workspace, key, remembered_seeds(workspace.home, key))


def remember_seeds(home: Home, key: FoldKey, seeds: Seeds) -> None:
    """Note the seeds with which the key was last pooled, or fitted for a release."""
    write_text(_seeds_file(home, key), json.dumps(asdict(seeds)))


def remembered_seeds(home: Home, key: FoldKey) -> Seeds:
    """The seeds that the key had last. If it had none, each recipe's own."""
    if not (file := _seeds_file(home, key)).exists():
        return Seeds()
    fields = read_json(file, "Delete it, or run that backtest again")
    return Seeds(fields["count"], fields["first"], tuple(fields.get("skipped", ())))


def _seeds_file(home: Home, key: FoldKey) -> Path:
    return home.paths.ensembles / f"{key}.json"


def ensemble(workspace: Workspace, key: FoldKey, seeds: Seeds) -> StoredForecasts:
    """The key's forecasts, pooled over its seeds and members. Its `about` says how they came to be."""
    model, problem = workspace.recipes.model(key.recipe), workspace.problem
    members = {plan.key.recipe: _Member(plan, seeds) for plan in FoldPlan.of_members(workspace, key)}
    # Pooled forecasts span the whole problem, of which their members may know only a part.
    whole = problem.model_dump_json(exclude={"scoring", "evaluation"})
    pooling = model_code_digest(), whole, model, key.period, [list(member.by_seed) for member in members.values()]
    identities = (member.identity for member in members.values())
    stored = StoredForecasts.named(workspace.home.paths.forecasts, pooling, *identities)
    if is_stored(stored.path):
        return stored

    def pooled(number: int, draw: int) -> Forecast:
        forecast = evaluate(model, lambda recipe: members[recipe].forecasts(number, draw), problem)
        return forecast if forecast.paths is None else replace(forecast, paths=forecast.paths[..., :KEPT_PATHS])

    parts = [own.about for member in members.values() for own in member.by_seed.values()]
    names = [digest(*own) for own in zip(*(part["round_names"] for part in parts), strict=True)]
    by_round, draws = stored.earlier_rounds(names), range(parts[0]["draws"])
    new = [number for number in range(len(names)) if number not in by_round]
    by_round.update(zip(new, in_threads(lambda number: [pooled(number, draw) for draw in draws], new), strict=True))
    stored.write_rounds(by_round, names, members=[member.describe() for member in members.values()])
    return stored


def finished_seeds(workspace: Workspace, key: FoldKey, seeds: Seeds) -> list[int]:
    """The seeds with which every member has forecasts."""
    plans = FoldPlan.of_members(workspace, key)
    asked = range(seeds.first, seeds.first + (seeds.count or 1))
    return [seed for seed in asked if all(is_stored(plan.forecasts_file(seed)) for plan in plans)]


class _Member:
    """The stored forecasts of those of one recipe's seeds that have any."""

    def __init__(self, plan: FoldPlan, seeds: Seeds) -> None:
        self.plan, self.asked = plan, seeds.of(plan.recipe)
        files = {seed: plan.forecasts_file(seed) for seed in self.asked}
        self.by_seed = {seed: StoredForecasts(file) for seed, file in files.items() if is_stored(file)}
        if not self.by_seed:
            raise ChromantisError(
                f"No seed of {plan.key} has forecasts for the current recipe and data. Materialize backtest_forecasts "
                "first; if every fit diverged, lower the recipe's learning_rate."
            )
        self.first = next(iter(self.by_seed.values()))

    @property
    def identity(self) -> object:
        return self.plan.key.recipe, self.asked, self.plan.notes, [own.path.name for own in self.by_seed.values()]

    def forecasts(self, number: int, draw: int) -> list[Forecast]:
        return [own.forecast(number, draw) for own in self.by_seed.values()]

    def describe(self) -> dict[str, Any]:
        plan, notes = self.plan, list(self.plan.notes)
        if absent := ", ".join(str(seed) for seed in self.asked if seed not in self.by_seed):
            notes.append(f"Pooled without the seeds {absent}: diverged or not fitted.")
        if empty := [own.reference_date for own in self.first.forecasts() if not own.is_given.any()]:
            notes.append(f"It has no forecast for {len(empty)} of {len(plan.rounds)} rounds, such as {empty[0]}.")
        folders = (fit.fit_folder(next(iter(self.by_seed))) for fit in plan.fits)
        return {
            "recipe": plan.key.recipe,
            "seeds": list(self.by_seed),
            "view": plan.view,
            "notes": notes,
            "has_hindsight": plan.has_hindsight,
            "fits": list(map(_provenance, folders)) if plan.recipe.learns else [],
            **{name: self.first.about[name] for name in ("filled_cells", "newest_cells")},
        }


def _provenance(fit_folder: Path) -> dict[str, Any]:
    return read_json(fit_folder / FACTS_FILE, "Run the backtest again")["provenance"]
