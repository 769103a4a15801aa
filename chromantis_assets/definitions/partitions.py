"""Partitions by season, fold and seed."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TypedDict, cast

import dagster as dg
from sqlalchemy.exc import IntegrityError
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from chromantis_assets.home import Home
from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.pipeline.keys import FoldKey
from chromantis_assets.pipeline.recipes import RecipeBook
from chromantis_assets.warehouse.archive import Archive, archive_seasons
from chromantis_assets.warehouse.store import Store

SEEDS_AT_FIRST = 10
# The output of an asset that yields checks and keeps its own files: no IO manager takes a range of partitions.
NO_VALUE = cast(dg.DagsterType, dg.Nothing)

seasons = dg.StaticPartitionsDefinition(archive_seasons(datetime.now(UTC).date()))
folds = dg.DynamicPartitionsDefinition(name="fold")
seeds = dg.DynamicPartitionsDefinition(name="seed")
studies = dg.DynamicPartitionsDefinition(name="study")
fold_by_seed = dg.MultiPartitionsDefinition({"fold": folds, "seed": seeds})


class InOneStep(TypedDict):
    """The arguments shared by assets that run all their selected partitions in one step."""

    partitions_def: dg.PartitionsDefinition
    backfill_policy: dg.BackfillPolicy
    group_name: str


def seeds_by_fold(context: dg.AssetExecutionContext) -> dict[FoldKey, list[int]]:
    selected: dict[FoldKey, list[int]] = {}
    for key in context.partition_keys:
        fold, seed = key.split("|")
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
