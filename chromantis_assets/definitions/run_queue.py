"""The run coordinator that dagster.yaml names: it keeps a backfill's seeds together, and Wednesday's lane free."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, Self

import dagster as dg

from chromantis_assets.definitions.abandoned_runs import is_on_this_machine, worker_of
from chromantis_assets.definitions.dagster_internals import cut_backfills_with
from chromantis_assets.definitions.lanes import FORECAST, INGEST, RESEARCH, lane_of
from chromantis_assets.definitions.partitions import fold_by_seed
from chromantis_assets.definitions.tags import BACKFILL_TAG, LANE_TAG
from chromantis_assets.storage.processes import family_of, stop

NO_LIMIT = -1


class RunQueue(dg.QueuedRunCoordinator[dg.DagsterInstance]):
    """Dagster's queue, where `max_concurrent_runs` counts research only: a forecast and an ingest run beside it."""

    def __init__(
        self, fits_per_run: int, max_concurrent_runs: int = 10, max_backfill_runs: int | None = None, **options: Any
    ) -> None:
        places = {FORECAST: 1, INGEST: 1, RESEARCH: max_concurrent_runs}
        limits = list(options.pop("tag_concurrency_limits", None) or [])
        limits += [{"key": LANE_TAG, "value": lane, "limit": n} for lane, n in places.items() if n != NO_LIMIT]
        if max_backfill_runs is not None:
            limits.append({"key": BACKFILL_TAG, "limit": max_backfill_runs})
        super().__init__(max_concurrent_runs=NO_LIMIT, tag_concurrency_limits=limits, **options)
        # Dagster cuts a backfill along the dimension with fewer selected keys, so 11 folds × 10 seeds would give a
        # run for each seed. The coordinator is the only code of ours that its daemon loads.
        cut_backfills_with(partial(_by_fold, fits_per_run), fold_by_seed)

    def submit_run(self, context: dg.SubmitRunContext) -> dg.DagsterRun:
        """Queue the run in its lane."""
        run = context.dagster_run
        self._instance.add_run_tags(run.run_id, {LANE_TAG: lane_of(run)})
        return super().submit_run(context)

    def cancel_run(self, run_id: str) -> bool:
        """End a run on this machine within seconds. Dagster would ask a server that may be gone, and wait for a fit."""
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.status != dg.DagsterRunStatus.STARTED or not is_on_this_machine(run):
            return super().cancel_run(run_id)
        self._instance.report_run_canceling(run)
        if worker := worker_of(self._instance, run):
            stop(family_of(worker))
        if (run := self._instance.get_run_by_id(run_id)) and not run.is_finished:
            self._instance.report_run_canceled(run)
        return True

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        """The fields that dagster.yaml may give the queue."""
        return {
            **super().config_type(),  # type: ignore[dict-item]
            "fits_per_run": dg.Field(dg.IntSource),
            "max_backfill_runs": dg.Field(dg.IntSource, is_required=False),
        }

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Mapping[str, Any]) -> Self:
        """The queue that dagster.yaml describes."""
        return cls(inst_data=inst_data, **config_value)


def _by_fold(fits_per_run: int, selected: Iterable[str]) -> list[dg.PartitionKeyRange]:
    folds, seeds = (dimension.partitions_def.get_partition_keys() for dimension in fold_by_seed.partitions_defs)
    return stacked_ranges(selected, folds, seeds, fits_per_run)


def stacked_ranges(
    selected: Iterable[str], folds: Sequence[str], seeds: Sequence[str], fits_per_run: int
) -> list[dg.PartitionKeyRange]:
    """One range for each run. Neighbouring folds share one up to `fits_per_run`, and no fold is split to stay under it.

    A range has no gaps, so seeds 0, 1, 3 and 4 still make two.
    """
    keys = set(selected)

    def seed_spans(fold: str) -> list[list[str]]:
        return [list(span) for wanted, span in groupby(seeds, lambda seed: f"{fold}|{seed}" in keys) if wanted]

    ranges = []
    for spans, neighbours in groupby(folds, seed_spans):
        alike = list(neighbours)
        for span in spans:
            size = max(fits_per_run // len(span), 1)
            for start in range(0, len(alike), size):
                batch = alike[start : start + size]
                ranges.append(dg.PartitionKeyRange(f"{batch[0]}|{span[0]}", f"{batch[-1]}|{span[-1]}"))
    return ranges
