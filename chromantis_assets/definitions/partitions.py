"""Partitions by season, fold, seed and round."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from itertools import takewhile
from typing import TypedDict, cast

import dagster as dg
from sqlalchemy.exc import IntegrityError
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.production.watch import this_weeks_round
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.archive import Archive, archive_seasons
from chromantis_assets.warehouse.store import Store
from chromantis_models.core.exceptions import ChromantisError

SEEDS_AT_FIRST = 10
# The output of an asset that yields checks and keeps its own files: no IO manager takes a range of partitions.
NO_VALUE = cast(dg.DagsterType, dg.Nothing)

seasons = dg.StaticPartitionsDefinition(archive_seasons(datetime.now(UTC).date()))
folds = dg.DynamicPartitionsDefinition(name="fold")
seeds = dg.DynamicPartitionsDefinition(name="seed")
studies = dg.DynamicPartitionsDefinition(name="study")
rounds = dg.DynamicPartitionsDefinition(name="round")  # by reference date
fold_by_seed = dg.MultiPartitionsDefinition({"fold": folds, "seed": seeds})


class InOneStep(TypedDict):
    """The arguments shared by assets that run all their selected partitions in one step."""

    partitions_def: dg.PartitionsDefinition
    backfill_policy: dg.BackfillPolicy
    group_name: str


def seeds_by_fold(context: dg.AssetExecutionContext) -> dict[FoldKey, list[int]]:
    """The seeds that a step is to work on, for each of its folds."""
    selected: dict[FoldKey, list[int]] = {}
    for key in context.partition_keys:
        fold, seed = key.split("|")
        if not seed.isdecimal() or seed != str(int(seed)):
            raise ChromantisError(f"The seed {seed!r} is not a whole number. Select each seed by itself, such as 10.")
        selected.setdefault(FoldKey.parse(fold), []).append(int(seed))
    return {fold: sorted(numbers) for fold, numbers in selected.items()}


def partition_key(fold: FoldKey, seed: int) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"fold": str(fold), "seed": str(seed)})


def named_recipes_keys(home: Home) -> list[FoldKey]:
    """Every named recipe in every season with rounds; before any ingest, in the seasons that the problem names."""
    has_data = Store(home).files("inputs_read")
    periods = Calendar(Archive(home)).seasons if has_data else sorted(home.problem.scoring.truth_dates)
    return [FoldKey(recipe=name, period=period) for name in RecipeBook(home).names for period in periods]


@retry(retry=retry_if_exception_type(IntegrityError), stop=stop_after_attempt(5), reraise=True)
def add(instance: dg.DagsterInstance, name: str, keys: Sequence[str]) -> None:
    """Dagster looks for the keys and then inserts them, and another process may insert them in between."""
    instance.add_dynamic_partitions(name, keys)


def register(instance: dg.DagsterInstance, keys: Iterable[FoldKey], seed_count: int = SEEDS_AT_FIRST) -> None:
    """Seeds are always added in order, so that a range of keys is a range of numbers."""
    add(instance, "fold", list(dict.fromkeys(map(str, keys))))
    add(instance, "seed", [str(seed) for seed in range(max(seed_count, SEEDS_AT_FIRST))])


def register_rounds(instance: dg.DagsterInstance, home: Home, *others: date) -> None:
    """Offer this week's round, the earlier ones that a hub has listed, those that were ever forecast, and `others`."""
    this_week, days = this_weeks_round(home, datetime.now(UTC)), set(others)
    if Store(home).files("inputs_read"):
        days |= {day for day in Workspace.open(home).calendar.reference_dates if day < this_week}
    forecast = instance.get_materialized_partitions(dg.AssetKey("production_forecast"))
    offered = instance.get_dynamic_partitions("round")
    wanted = sorted({*offered, *forecast, *map(str, days), str(this_week)})
    # Dagster lists keys as they were added, so later ones make way for an earlier one. A key's runs outlive it.
    in_order = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(offered, wanted, strict=False)))
    for key in offered[in_order:]:
        instance.delete_dynamic_partition("round", key)
    add(instance, "round", wanted[in_order:])
