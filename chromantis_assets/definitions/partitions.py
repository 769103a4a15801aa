"""Partitions by season, fold, seed and round."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from itertools import takewhile
from typing import TypedDict

import dagster as dg
from sqlalchemy.exc import IntegrityError
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from chromantis_assets.hubs.rounds import Calendar
from chromantis_assets.production.watch import this_weeks_round
from chromantis_assets.scoring.scorer import truth_file
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.stages.recipes import RecipeBook
from chromantis_assets.stages.workspace import Workspace
from chromantis_assets.storage.home import Home
from chromantis_assets.warehouse.archive import Archive
from chromantis_assets.warehouse.store import Store, read_parquet
from chromantis_models.core.exceptions import ChromantisError
from chromantis_models.core.weeks import season_of

SEEDS_AT_FIRST = 10

# Each of these assets offers only the seasons in which it has rows.
SEASONS = {
    "archive": dg.DynamicPartitionsDefinition(name="season"),
    "final_panel": dg.DynamicPartitionsDefinition(name="truth_season"),
    "hub_scores": dg.DynamicPartitionsDefinition(name="scored_season"),
}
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


def seed_named(key: str) -> int:
    """The number of a seed's partition key."""
    if not key.isdecimal() or key != str(int(key)):
        raise ChromantisError(f"The seed {key!r} is not a whole number. Select each seed by itself, such as 10.")
    return int(key)


def offered_seeds(instance: dg.DagsterInstance) -> list[int]:
    """The seeds in the picker, without any that are mistyped."""
    return [int(key) for key in instance.get_dynamic_partitions("seed") if key.isdecimal()]


def offered_seasons(instance: dg.DagsterInstance, asset: str) -> Sequence[str]:
    """The partitions of one of the assets in SEASONS."""
    return instance.get_dynamic_partitions(str(SEASONS[asset].name))


def registered_studies(home: Home) -> list[str]:
    """The names of the studies that a command has stored in the home."""
    return sorted(file.parent.name for file in home.paths.studies.glob("*/study.json"))


def seeds_by_fold(context: dg.AssetExecutionContext) -> dict[FoldKey, list[int]]:
    """The seeds that a step is to work on, for each of its folds."""
    selected: dict[FoldKey, list[int]] = {}
    for key in context.partition_keys:
        fold, seed = key.split("|")
        selected.setdefault(FoldKey.parse(fold), []).append(seed_named(seed))
    return {fold: sorted(numbers) for fold, numbers in selected.items()}


def partition_key(fold: FoldKey, seed: int) -> dg.MultiPartitionKey:
    """The key of one seed of a fold."""
    return dg.MultiPartitionKey({"fold": str(fold), "seed": str(seed)})


def named_recipes_keys(home: Home) -> list[FoldKey]:
    """The keys of every named recipe in every season with rounds; before any ingest, in the problem's seasons."""
    has_data = Store(home).files("inputs_read")
    periods = Calendar(Archive(home)).seasons if has_data else sorted(home.problem.scoring.truth_dates)
    return [FoldKey(recipe=name, period=period) for name in RecipeBook(home).names for period in periods]


@retry(retry=retry_if_exception_type(IntegrityError), stop=stop_after_attempt(5), reraise=True)
def add(instance: dg.DagsterInstance, name: str, keys: Sequence[str]) -> None:
    """Add keys to a picker. It retries, since another process may insert them between Dagster's look and its write."""
    instance.add_dynamic_partitions(name, keys)


def register(instance: dg.DagsterInstance, keys: Iterable[FoldKey], seed_count: int = SEEDS_AT_FIRST) -> None:
    """Offer the fold keys, and that many seeds. The seeds stay in order, so a range of keys is a range of numbers."""
    add(instance, "fold", list(dict.fromkeys(map(str, keys))))
    seeds = sorted({*offered_seeds(instance), *range(max(seed_count, SEEDS_AT_FIRST))})
    _offer(instance, "seed", [str(seed) for seed in seeds])


def register_seasons(instance: dg.DagsterInstance, archive: Archive) -> None:
    """Offer each asset in SEASONS the seasons in which it has rows."""

    def seasons_of(weeks_query: str) -> set[str]:
        weeks = archive.db.execute(weeks_query).fetchall()
        return {max(season_of(week), archive.seasons[0]) for (week,) in weeks}.intersection(archive.seasons)

    observed = seasons_of("select distinct target_end_date from observations")
    with_truth = {season for season in observed if archive.count(read_parquet([truth_file(archive, season)]))}
    with_forecasts = seasons_of("select distinct reference_date from hub_forecasts")
    wanted = {"archive": observed, "final_panel": with_truth, "hub_scores": with_truth & with_forecasts}
    for asset, seasons in wanted.items():
        _offer(instance, str(SEASONS[asset].name), sorted(seasons))


def _offer(instance: dg.DagsterInstance, name: str, wanted: Sequence[str]) -> None:
    """Dagster lists keys as they were added, so later ones make way for an earlier one. A key's runs outlive it."""
    offered = instance.get_dynamic_partitions(name)
    in_order = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(offered, wanted, strict=False)))
    if in_order < len(wanted):
        for key in offered[in_order:]:
            instance.delete_dynamic_partition(name, key)
        add(instance, name, wanted[in_order:])


def register_rounds(instance: dg.DagsterInstance, home: Home, *others: date) -> None:
    """Offer this week's round, the earlier ones that a hub has listed, those that were ever forecast, and `others`."""
    this_week, days = this_weeks_round(home, datetime.now(UTC)), set(others)
    if Store(home).files("inputs_read"):
        days |= {day for day in Workspace.open(home).calendar.reference_dates if day < this_week}
    forecast = instance.get_materialized_partitions(dg.AssetKey("production_forecast"))
    offered = instance.get_dynamic_partitions("round")
    _offer(instance, "round", sorted({*offered, *forecast, *map(str, days), str(this_week)}))
