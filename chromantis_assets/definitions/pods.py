"""dagster-k8s's pod for each step, with the training pod's resources, time limits, and retries for lost pods."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import dagster as dg
import yaml
from dagster_k8s.container_context import K8sContainerContext
from dagster_k8s.executor import K8sStepHandler
from dagster_k8s.job import USER_DEFINED_K8S_JOB_CONFIG_SCHEMA, UserDefinedDagsterK8sConfig
from kubernetes.client import ApiException  # type: ignore[import-untyped]

from chromantis_assets.definitions.dagster_internals import (
    CheckStepHealthResult,
    RetryMode,
    StepDelegatingExecutor,
    StepHandlerContext,
    StepRetryData,
)
from chromantis_assets.definitions.placement import REQUIRE_GPU, TRAINING_POOL
from chromantis_assets.definitions.pod_health import Trouble, diagnose
from chromantis_models.core.config import Config

SECONDS_BETWEEN_CHECKS = 5
WORKER_ACCOUNT = "chromantis-worker"  # has no rights in the cluster
# On SIGTERM, Dagster would record the step as failed for good. Ending the container at once makes an eviction look
# like any other loss of a pod. Every stored file is written atomically, so nothing needs the notice.
END_ON_SIGTERM = ["sh", "-c", 'trap "exit 143" TERM; "$@" & wait $!', "step"]


class PodSettings(Config):
    """The executor's configuration: the training pod's resources, and every pod's time limits and retries."""

    training_pod: dict[str, Any]
    start_seconds: int
    run_seconds: int
    retries: int

    def for_step(self, pool: str | None) -> K8sContainerContext:
        """What the step's pod has beyond the run launcher's configuration."""
        context = _context(
            container_config={"command": END_ON_SIGTERM},
            pod_spec_config={"active_deadline_seconds": self.run_seconds, "service_account_name": WORKER_ACCOUNT},
            # In case the run's own pod is gone, and nobody is left to stop a pod that never starts.
            job_spec_config={"active_deadline_seconds": 2 * (self.start_seconds + self.run_seconds)},
        )
        if pool != TRAINING_POOL:
            return context
        context = context.merge(_context(**self.training_pod))
        limits = context.run_k8s_config.container_config.get("resources", {}).get("limits", {})
        if any(name.startswith("nvidia.com/") and str(count) != "0" for name, count in limits.items()):
            context = context.merge(_context(container_config={"env": [{"name": REQUIRE_GPU, "value": "1"}]}))
        return context


def _context(**config: Any) -> K8sContainerContext:
    return K8sContainerContext(run_k8s_config=UserDefinedDagsterK8sConfig.from_dict(config))


class StepPods(K8sStepHandler):
    """Launches and watches a run's step pods, and keeps each one's trouble for the executor to judge."""

    def __init__(self, settings: PodSettings) -> None:
        super().__init__(None, K8sContainerContext(), load_incluster_config=True, kubeconfig_file=None)
        self.settings = settings
        self.troubles: dict[str, Trouble] = {}

    def _get_container_context(self, step_handler_context: StepHandlerContext) -> K8sContainerContext:
        step = step_handler_context.get_step_context(self._get_step_key(step_handler_context)).step
        return super()._get_container_context(step_handler_context).merge(self.settings.for_step(step.pool))

    def launch_step(self, step_handler_context: StepHandlerContext) -> Iterator[dg.DagsterEvent]:
        """Start the step's pod, unless a resumed run asks for a troubled step, whose job's name is still taken."""
        if self._get_step_key(step_handler_context) not in self.troubles:
            yield from super().launch_step(step_handler_context)

    def check_step_health(self, step_handler_context: StepHandlerContext) -> CheckStepHealthResult:
        """Judge the step by its job and pod, and delete a job that has given up waiting."""
        name = self._get_k8s_step_job_name(step_handler_context)
        namespace = self._get_container_context(step_handler_context).namespace
        try:
            job = self._api_client.batch_api.read_namespaced_job_status(name, namespace)
        except ApiException as error:
            if error.status != 404:
                raise
            job = None
        pods = self._api_client.get_pods_in_job(name, namespace)
        if not (trouble := diagnose(job, pods, datetime.now(UTC), self.settings.start_seconds)):
            return CheckStepHealthResult.healthy()
        if job and not job.status.failed:  # or it would start once there is room, for a step that has failed
            self._api_client.delete_job(name, namespace)
        self.troubles[self._get_step_key(step_handler_context)] = trouble
        return CheckStepHealthResult.unhealthy(trouble.reason)

    def stop_all(self, run_id: str, namespace: str) -> None:
        """Delete the jobs of the run's unfinished steps."""
        batch = self._api_client.batch_api
        selector = f"dagster/run-id={run_id},app.kubernetes.io/component=step_worker"
        for job in batch.list_namespaced_job(namespace, label_selector=selector).items:
            if not (job.status.succeeded or job.status.failed):
                batch.delete_namespaced_job(job.metadata.name, namespace, propagation_policy="Background")


class PodExecutor(StepDelegatingExecutor):
    """Runs each step in a pod, and replaces lost pods. Unlike a retry policy, it never repeats a step's own error."""

    def __init__(self, settings: PodSettings) -> None:
        self.pods = StepPods(settings)
        super().__init__(self.pods, RetryMode.ENABLED, check_step_health_interval_seconds=SECONDS_BETWEEN_CHECKS)

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        """Run the steps, and stop their pods if the run is terminated: Dagster leaves those of a resumable run."""
        try:
            yield from super().execute(plan_context, execution_plan)
        finally:
            run = plan_context.instance.get_run_by_id(plan_context.run_id)
            if run is None or run.status != dg.DagsterRunStatus.STARTED:
                self.pods.stop_all(plan_context.run_id, plan_context.instance.run_launcher.job_namespace)

    def log_failure_or_retry_event_after_error(
        self, step_context: Any, err_info: Any, known_state: Any
    ) -> dg.DagsterEvent:
        """Retry a step whose pod was lost, up to the limit, and fail any other."""
        step = step_context.step.key
        trouble = self.pods.troubles.pop(step, None)
        retries_so_far = known_state.get_retry_state().get_attempt_count(step)
        if trouble and trouble.worth_retrying and retries_so_far < self.pods.settings.retries:
            return dg.DagsterEvent.step_retry_event(step_context, StepRetryData(error=err_info))
        return super().log_failure_or_retry_event_after_error(step_context, err_info, known_state)


def pod_executor(training_pod: str) -> dg.ExecutorDefinition:
    """The executor `pods`. The environment gives its defaults, and a run's configuration may change them."""
    limits = {
        "start_seconds": "How long a step's pod may take to start.",
        "run_seconds": "How long a step's pod may run.",
        "retries": "How often a lost pod is replaced.",
    }
    schema = {
        name: dg.Field(dg.IntSource, default_value={"env": f"CHROMANTIS_POD_{name.upper()}"}, description=meaning)
        for name, meaning in limits.items()
    }
    schema["training_pod"] = dg.Field(
        USER_DEFINED_K8S_JOB_CONFIG_SCHEMA,
        default_value=yaml.safe_load(training_pod) or {},
        description="The training pod's resources, tolerations and node selector.",
    )

    @dg.executor(name="pods", config_schema=schema, requirements=dg.multiple_process_executor_requirements())
    def pods(context: dg.InitExecutorContext) -> dg.Executor:
        return PodExecutor(PodSettings.from_fields(dict(context.executor_config), "The executor's configuration"))

    return pods
