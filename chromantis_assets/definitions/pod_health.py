"""Reading from a step's Kubernetes job whether its pod is in trouble, and whether another attempt could help."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Trouble:
    """What is wrong with a step's pod, in a sentence for the user."""

    reason: str
    worth_retrying: bool = False


def diagnose(job: Any, pods: Sequence[Any], now: datetime, start_seconds: int) -> Trouble | None:
    """A step's trouble, or None if it has none. `job` is its V1Job, or None if gone, and `pods` are its V1Pods."""
    if job is None:
        return Trouble("Its job was deleted.", worth_retrying=True)
    pod = pods[0] if pods else None
    if job.status.failed:
        return _cause_of_death(pod)
    started = job.status.succeeded or (pod and pod.status.phase != "Pending")
    if not started and (now - job.metadata.creation_timestamp).total_seconds() > start_seconds:
        return Trouble(
            f"Its pod did not start within {start_seconds} s: {_cause_of_waiting(pod)} "
            "Correct that, or raise CHROMANTIS_POD_START_SECONDS."
        )
    return None


def _cause_of_death(pod: Any) -> Trouble:
    if pod is None or pod.metadata.deletion_timestamp:
        return Trouble("Its pod was evicted or deleted.", worth_retrying=True)
    if pod.status.reason == "DeadlineExceeded":
        return Trouble(
            f"Its pod was stopped at the time limit of {pod.spec.active_deadline_seconds} s. Finished fits are kept. "
            "Lower CHROMANTIS_FITS_PER_RUN, or raise CHROMANTIS_POD_RUN_SECONDS."
        )
    ends = [state.terminated for state in _container_states(pod) if state.terminated]
    if any(end.reason == "OOMKilled" for end in ends):
        return Trouble("Its pod ran out of memory. Raise its limit, or lower CHROMANTIS_FITS_PER_RUN.")
    detail = pod.status.message or ", ".join(f"exit code {end.exit_code}" for end in ends) or "no reason given"
    return Trouble(f"Its pod {pod.metadata.name} died ({detail}).", worth_retrying=True)


def _cause_of_waiting(pod: Any) -> str:
    if pod is None:
        return "the cluster created none, as when a quota or a security policy refuses it."
    waits = [state.waiting for state in _container_states(pod) if state.waiting]
    unmet = [condition for condition in pod.status.conditions or [] if condition.status == "False"]
    causes = [cause.message or cause.reason for cause in waits or unmet]
    return f"{'; '.join(filter(None, causes)).rstrip('.') or 'it is still pending'}."


def _container_states(pod: Any) -> list[Any]:
    return [container.state for container in pod.status.container_statuses or []]
