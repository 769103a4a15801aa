"""Telling Dagster what is stored: each partition's own version, and the inputs that it was made from."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import dagster as dg

from chromantis_assets.definitions import dagster_internals
from chromantis_assets.definitions.dagster_internals import DATA_VERSION_TAG, InputVersion
from chromantis_assets.definitions.lineage import INPUTS, RECIPES, code_version
from chromantis_assets.definitions.tags import BACKFILL_TAG, BASIS_TAG
from chromantis_assets.storage.files import digest

Events = Iterator[dg.AssetMaterialization | dg.Output[None] | dg.AssetCheckResult]  # what an asset yields
RECORDS_AT_ONCE = 200


@dataclass(frozen=True)
class Result:
    """What the home holds for one partition of an asset."""

    asset: str
    partition: str | None
    version: str  # changes only if the content does
    metadata: Mapping[str, Any] | Callable[[], Mapping[str, Any]]  # or a function, called only if it is recorded
    basis: object = None  # the state of the inputs under which it was found


class Ledger:
    """The record of an instance's assets. Open it before the work, since it notes the inputs' versions of then."""

    def __init__(self, instance: dg.DagsterInstance) -> None:
        self.instance = instance
        self._inputs = {asset: self._newest(asset) for asset in (RECIPES, *INPUTS)}

    def finish(self, context: dg.AssetExecutionContext, results: Iterable[Result]) -> Events:
        """The events with which a step ends: a materialization of each result and of no other partition."""
        backfill = {name: value for name, value in context.run.tags.items() if name == BACKFILL_TAG}
        yield from (self._materialization(result, backfill) for result in results)
        yield dagster_internals.output_without_materializations()

    def catch_up(self, results: Iterable[Result]) -> bool:
        """Record the results that no step of their own has, inputs first. Returns whether any was new."""
        has_news = False
        for asset, alike in groupby(results, lambda result: result.asset):
            by_partition = {result.partition: result for result in alike}
            recorded = self.newest_tags(asset, list(by_partition))
            for partition, result in by_partition.items():
                if recorded.get(partition, {}).get(BASIS_TAG) != _basis(result):
                    self.instance.report_runless_asset_event(self._materialization(result, {}))
                    has_news = True
            self._inputs[asset] = self._newest(asset)
        return has_news

    def observe_recipes(self, versions: Mapping[str, str]) -> None:
        """Record the version of each fold key's recipe, where it has changed."""
        recorded = self.newest_tags(RECIPES, list(versions))
        for key, version in versions.items():
            if recorded.get(key, {}).get(DATA_VERSION_TAG) != version:
                observation = dg.AssetObservation(RECIPES, partition=key, tags={DATA_VERSION_TAG: version})
                self.instance.report_runless_asset_event(observation)
        self._inputs[RECIPES] = self._newest(RECIPES)

    def newest_tags(self, asset: str, partitions: Sequence[str | None]) -> dict[str | None, Mapping[str, str]]:
        """The tags of the newest record of each of the partitions that has one."""
        found: dict[str | None, Mapping[str, str]] = {}
        for start in range(0, len(partitions), RECORDS_AT_ONCE):
            wanted = list(partitions[start : start + RECORDS_AT_ONCE])
            while wanted and (records := self._records(asset, list(filter(None, wanted)) or None, len(wanted))):
                for record in records:
                    found.setdefault(record.partition_key, record.event_log_entry.tags or {})
                wanted = [partition for partition in wanted if partition and partition not in found]
        return found

    def _records(self, asset: str, partitions: Sequence[str] | None, limit: int) -> Sequence[dg.EventLogRecord]:
        fetch = self.instance.fetch_observations if asset == RECIPES else self.instance.fetch_materializations
        return fetch(dg.AssetRecordsFilter(dg.AssetKey(str(asset)), partitions), limit=limit).records

    def _newest(self, asset: str) -> InputVersion:
        for record in self._records(asset, None, limit=1):
            return InputVersion(record.storage_id, (record.event_log_entry.tags or {}).get(DATA_VERSION_TAG))
        return InputVersion(None, None)

    def _materialization(self, result: Result, tags: Mapping[str, str]) -> dg.AssetMaterialization:
        inputs = {dep.asset_key: self._inputs[dep.asset_key.to_user_string()] for dep in INPUTS[result.asset]}
        versions = dagster_internals.version_tags(result.partition, result.version, code_version(result.asset), inputs)
        return dg.AssetMaterialization(
            str(result.asset),
            partition=result.partition,
            metadata=result.metadata() if callable(result.metadata) else result.metadata,
            tags={**tags, **versions, BASIS_TAG: _basis(result)},
        )


def _basis(result: Result) -> str:
    return digest(result.version, result.basis, code_version(result.asset))
