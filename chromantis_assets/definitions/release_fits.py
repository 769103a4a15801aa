"""How a step gets a release's fits: by a run of `forecasters`, which on a cluster trains in a pod."""

import logging
import time
from collections.abc import Mapping, Sequence

import dagster as dg

from chromantis_assets.backtests.runner import StageRunner
from chromantis_assets.backtests.stages import FITS, FITTING, SeedStage
from chromantis_assets.definitions import placement
from chromantis_assets.definitions.dagster_internals import queue_run
from chromantis_assets.definitions.runner import Runner
from chromantis_assets.definitions.steps import failure_of
from chromantis_assets.definitions.tags import AWAITED_BY_TAG, PRIORITY_TAG, ROUND_TAG
from chromantis_assets.stages.ensembles import Seeds
from chromantis_assets.stages.keys import FoldKey
from chromantis_assets.storage.home import Home
from chromantis_models.core.exceptions import ChromantisError, cause_of

log = logging.getLogger(__name__)
SECONDS_BETWEEN_LOOKS = 2
LONGEST_WAIT_FOR_A_POD = 600  # in seconds, for a forecast, whose run is stopped after an hour

fit_job = dg.define_asset_job(
    "release_fits",
    [stage.name for stage in FITTING],
    description="Fits the selected folds and seeds. On a cluster, a release and a forecast queue it for their fits.",
)


class ReleaseFits(StageRunner):
    """Has `forecasters` make the fits that the step of `context` is about to pin."""

    def __init__(self, home: Home, context: dg.AssetExecutionContext) -> None:
        super().__init__(home)
        self.context = context
        inherited = {name: value for name, value in context.run.tags.items() if name in (ROUND_TAG, PRIORITY_TAG)}
        self.runner = Runner(home, context.instance, inherited | {AWAITED_BY_TAG: context.run.run_id})

    def run_by_seed(self, stages: Sequence[SeedStage], keys: Sequence[FoldKey], seeds: Seeds) -> None:
        """Queue the runs on a cluster and wait for them. Elsewhere, run them within this process."""
        runs, queued = self.runner.runs_for(keys, seeds), []
        try:
            for run_tags in runs:
                if run_id := self._queue(run_tags):
                    queued.append(run_id)
                else:
                    self.runner.materialize([stage.name for stage in stages], run_tags)
            self._wait_for(queued)
        finally:
            for run_id in queued:
                if (run := self.context.instance.get_run_by_id(run_id)) and not run.is_finished:
                    self.context.instance.run_coordinator.cancel_run(run_id)

    def _queue(self, run_tags: Mapping[str, str]) -> str | None:
        from chromantis_assets.definitions import defs  # which imports this module

        if not placement.trains_in_pods():
            return None
        job = defs.resolve_job_def(fit_job.name)
        return queue_run(self.context.instance, self.context.run, job, self.runner.run_tags | dict(run_tags))

    def _wait_for(self, run_ids: Sequence[str]) -> None:
        for run_id in run_ids:
            log.info("Waiting for the fits of the run %s", run_id)
            since = time.monotonic()
            while (run := self.context.instance.get_run_by_id(run_id)) and not run.is_finished:
                self._check_wait(run_id, time.monotonic() - since)
                time.sleep(SECONDS_BETWEEN_LOOKS)
            if not (run and run.is_success):
                failure = failure_of(self.context.instance, run_id)
                raise ChromantisError(f"The release has no fits, since the run {run_id} {failure.outcome}")

    def _check_wait(self, run_id: str, seconds: float) -> None:
        """Raise if the wait has been too long. A release may wait for as long as its step may run."""


class UrgentFits(ReleaseFits):
    """For a forecast, which has a deadline: where no pod comes in time, or the run fails, it trains by itself."""

    def run_by_seed(self, stages: Sequence[SeedStage], keys: Sequence[FoldKey], seeds: Seeds) -> None:
        """Try the runs, and then make here whatever they did not. The sensor home_changes records those."""
        try:
            super().run_by_seed(stages, keys, seeds)
        except Exception as error:
            log.warning("%s Trying the fit in the forecast's own process.", cause_of(error))
            StageRunner(self.home).run_by_seed(stages, keys, seeds)

    def _check_wait(self, run_id: str, seconds: float) -> None:
        if seconds <= LONGEST_WAIT_FOR_A_POD:
            return
        starts = self.context.instance.all_logs(run_id, of_type=dg.DagsterEventType.STEP_START)
        if not any(entry.step_key == FITS.name for entry in starts):
            raise ChromantisError(f"No training pod started within {LONGEST_WAIT_FOR_A_POD // 60} minutes.")
