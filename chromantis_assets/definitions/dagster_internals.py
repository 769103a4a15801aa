"""Everything that Chromantis takes from Dagster beyond its public API. No other file imports a private module.

`tests/test_dagster_internals.py` fails on any version but CHECKED_VERSION, and lists what to check before raising it.
"""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import dagster as dg
from dagster._core.definitions.partitions.subset.default import DefaultPartitionsSubset
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION
from dagster._core.execution.backfill import PartitionBackfill
from dagster._core.execution.plan.objects import StepRetryData
from dagster._core.execution.retries import RetryMode
from dagster._core.executor.step_delegating import CheckStepHealthResult, StepDelegatingExecutor, StepHandlerContext

from chromantis_assets.storage.files import digest

# The parts of an executor, which `pods` extends.
__all__ = ["CheckStepHealthResult", "RetryMode", "StepDelegatingExecutor", "StepHandlerContext", "StepRetryData"]

CHECKED_VERSION = "1.13.27"
DATA_VERSION_TAG = "dagster/data_version"
_dagsters_ranges = DefaultPartitionsSubset.get_partition_key_ranges


class InputVersion(NamedTuple):
    """The newest record of an asset that another reads. Both fields are None if it has none."""

    storage_id: int | None
    data_version: str | None


def version_tags(
    partition: str | None, data_version: str, code_version: str, inputs: Mapping[dg.AssetKey, InputVersion]
) -> dict[str, str]:
    """The tags from which Dagster tells whether a materialization is stale, as it would write them itself."""
    tags = {
        DATA_VERSION_TAG: data_version,
        "dagster/data_version_is_user_provided": "true",
        "dagster/code_version": code_version,
    }
    for key, newest in inputs.items():
        tags[f"dagster/input_data_version/{key.to_user_string()}"] = newest.data_version or "INITIAL"
        tags[f"dagster/input_event_pointer/{key.to_user_string()}"] = str(newest.storage_id or "NULL")
    if isinstance(partition, dg.MultiPartitionKey):
        tags |= {f"dagster/partition/{name}": key for name, key in partition.keys_by_dimension.items()}
    return tags


def output_without_materializations() -> dg.Output[None]:
    """The output of a step that yields its own materializations. It lets the steps downstream start.

    For a plain output, Dagster would add one for every partition of the range, all with the same data version.
    """
    return dg.Output(None, metadata={SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True})


def cut_backfills_with(
    cut: Callable[[Iterable[str]], Sequence[dg.PartitionKeyRange]], partitions: dg.PartitionsDefinition
) -> None:
    """Have `cut` turn the keys that a backfill selects of `partitions` into its runs' ranges. No setting does this."""

    def ranges(self: DefaultPartitionsSubset, partitions_def: dg.PartitionsDefinition) -> Sequence[Any]:
        return cut(self.subset) if partitions_def == partitions else _dagsters_ranges(self, partitions_def)

    DefaultPartitionsSubset.get_partition_key_ranges = ranges  # type: ignore[method-assign]


def queue_backfill(
    instance: dg.DagsterInstance,
    defs: dg.Definitions,
    assets: Sequence[str],
    keys: Sequence[str],
    title: str,
    tags: Mapping[str, str],
) -> str:
    """Queue a backfill, as only the web UI otherwise can. Returns its id."""
    now = time.time()
    backfill = PartitionBackfill.from_asset_partitions(
        backfill_id=digest(title, now)[:8],
        asset_graph=defs.resolve_asset_graph(),
        partition_names=keys,
        asset_selection=[dg.AssetKey(name) for name in assets],
        backfill_timestamp=now,
        tags=tags,
        dynamic_partitions_store=instance,
        all_partitions=False,
        title=title,
        description=None,
        run_config=None,
    )
    instance.add_backfill(backfill)
    return backfill.backfill_id


def queue_run(
    instance: dg.DagsterInstance, parent: dg.DagsterRun, job: dg.JobDefinition, tags: Mapping[str, str]
) -> str | None:
    """Queue a run of a job in the code location that `parent` came from. Returns its id.

    None if `parent` came from no code location, as a command's run does not.
    """
    origin, code = parent.remote_job_origin, parent.job_code_origin
    if origin is None or code is None:
        return None
    run = instance.create_run_for_job(
        job,
        tags={**job.run_tags, **tags},
        remote_job_origin=origin._replace(job_name=job.name),
        job_code_origin=code._replace(job_name=job.name),
    )
    instance.submit_run(run.run_id, workspace=None)  # type: ignore[arg-type]  # the queue needs none
    return run.run_id
