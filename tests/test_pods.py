from contextlib import nullcontext as does_not_raise
from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest
import torch
from dagster_k8s.models import k8s_model_from_dict
from kubernetes.client import V1Job, V1Pod

from chromantis_assets.definitions import partitions, placement
from chromantis_assets.definitions.pod_health import diagnose
from chromantis_assets.definitions.runner import Runner
from chromantis_assets.definitions.tags import partition_range
from chromantis_assets.stages.keys import FoldKey
from chromantis_models.core.exceptions import ChromantisError
from tests import worlds

CREATED = datetime(2026, 11, 18, tzinfo=UTC)
UNSCHEDULABLE = [{"type": "PodScheduled", "status": "False", "message": "1 Insufficient nvidia.com/gpu."}]


def job(**status):
    made = k8s_model_from_dict(V1Job, {"metadata": {}, "status": status})
    made.metadata.creation_timestamp = CREATED
    return made


def pod(phase, state=None, **status):
    container = {"name": "dagster", "image": "any", "image_id": "", "ready": False, "restart_count": 0, "state": state}
    status |= {"phase": phase, "container_statuses": [container] if state else []}
    spec = {"containers": [], "active_deadline_seconds": 7200}
    return k8s_model_from_dict(V1Pod, {"metadata": {"name": "step"}, "spec": spec, "status": status})


def ended(reason):
    return {"terminated": {"exit_code": 137, "reason": reason}}


def after(seconds, job, *pods):
    return diagnose(job, pods, CREATED + timedelta(seconds=seconds), start_seconds=600)


@pytest.mark.parametrize(
    ("state", "reason", "retried"),
    [
        ([None], "job was deleted", True),
        ([job(failed=1)], "evicted or deleted", True),
        ([job(failed=1), pod("Failed", reason="Evicted", message="The node was low on memory")], "low on memory", True),
        ([job(failed=1), pod("Failed", ended("Error"))], "exit code 137", True),
        ([job(failed=1), pod("Failed", ended("OOMKilled"))], "ran out of memory", False),
        ([job(failed=1), pod("Failed", ended("Error"), reason="DeadlineExceeded")], "time limit of 7200 s", False),
        ([job(active=1), pod("Pending", conditions=UNSCHEDULABLE)], "600 s: 1 Insufficient nvidia.com/gpu. ", False),
        ([job(active=1), pod("Pending", {"waiting": {"reason": "ImagePullBackOff"}})], "ImagePullBackOff", False),
        ([job()], "quota", False),
    ],
)
def test_trouble_is_named_and_only_a_lost_pod_is_retried(state, reason, retried):
    trouble = after(601, *state)
    assert reason in trouble.reason
    assert trouble.worth_retrying == retried


def test_a_pod_may_wait_until_the_limit_and_then_run_for_longer():
    assert after(599, job(active=1), pod("Pending", conditions=UNSCHEDULABLE)) is None
    assert after(5000, job(active=1), pod("Running")) is None
    assert after(5000, job(succeeded=1)) is None


def test_training_refuses_the_cpu_where_a_gpu_was_asked_for(home, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv(placement.REQUIRE_GPU, "1")
    key = FoldKey(recipe="tiny", period=worlds.SEASON)
    with dg.instance_for_test() as instance, pytest.raises(ChromantisError, match="asked for a GPU"):
        partitions.register(instance, [key])
        Runner(home, instance).materialize(["forecasters"], partition_range(f"{key}|0"))
    assert not (home.path / "models" / "fits").exists()


@pytest.mark.parametrize(("asked", "found"), [("1", "cuda"), ("", "cpu")])
def test_the_guard_objects_to_nothing_else(monkeypatch, asked, found):
    monkeypatch.setattr("chromantis_models.engine.tensors.best_device", lambda: torch.device(found))
    monkeypatch.setenv(placement.REQUIRE_GPU, asked)
    with does_not_raise():
        placement.check_requested_gpu()
