"""Run by `make test-k8s`, beside a real one-node Kubernetes."""

import json
import shutil
import time

import dagster as dg
import duckdb
import numpy as np
import pytest
import safetensors.numpy
import tomlkit

from chromantis_assets.definitions.tags import AWAITED_BY_TAG
from chromantis_assets.production.fitting import Blueprint
from chromantis_assets.production.releases import Releases
from chromantis_assets.production.submissions import Submission
from chromantis_assets.stages.workspace import Workspace
from deploy.k8s.tests import stand_ins
from deploy.k8s.tests.driver import Run, apply, evict, kubectl, listed, wait_for
from tests import worlds
from tests.manifests import OVERLAYS, Manifests, own_overlay
from tests.production_worlds import set_up_production

FEW_SECONDS = {"epochs": 4, "steps_per_epoch": 200}
FOR_EVER = {"epochs": 1000, "steps_per_epoch": 1000}


def fold(home, name, **fields):
    worlds.save_recipe(home, name, **fields)
    return f"{name}@{worlds.SEASON}"


def fit_folders(home):
    return set((home.path / "models" / "fits").glob("[!.]*"))


def assert_same_arrays(files, home, other_home):
    assert files
    for file in files:
        ours, theirs = map(safetensors.numpy.load_file, (file, other_home.path / file.relative_to(home.path)))
        assert ours.keys() == theirs.keys()
        for name, values in ours.items():
            np.testing.assert_array_equal(values, theirs[name], err_msg=f"{file.name}: {name}")


@pytest.mark.parametrize("overlay", ["cpu", "gpu"])
def test_the_api_server_accepts_the_overlay_and_admits_its_pods(overlay, tmp_path):
    namespace = f"trial-{overlay}"  # with no volumes, so that its pods stay pending
    kubectl("apply", "--warnings-as-errors", "--kustomize", own_overlay(tmp_path, overlay, namespace=namespace))
    wait_for(lambda: len(listed("pods", "--namespace", namespace)) == 4, "the four pods", seconds=60)
    kubectl("delete", "namespace", namespace, "--wait=false")


def test_a_study_fans_out_with_stacked_seeds_and_gets_the_local_forecasts(
    instance, shared_home, laptop_home, chromantis
):
    """Four folds and two seeds, which Dagster by itself would cut into a run for each seed."""
    study = {
        "seasons": [worlds.SEASON],
        "seeds": 2,
        "recipes": {"tiny": worlds.TINY | {"steps_per_epoch": 150}},
        "grid": {"national_weight": [0.1, 0.2, 0.3, 0.4]},
    }
    file = shared_home.path / "weights.toml"
    file.write_text(tomlkit.dumps(study))
    kubectl("exec", "deployment/code", "--", "chromantis", "study", file, "--register")
    instance.add_dynamic_partitions("study", ["weights"])  # the sensor would, within a minute
    assert Run.launch(instance, "backfill_study", {"dagster/partition": "weights"}).succeeds()
    (backfill,) = instance.get_backfills()
    answers = {}

    def read_until_the_runs_end():
        with duckdb.connect(shared_home.path / "warehouse.duckdb", read_only=True) as warehouse:
            answers[time.time()] = warehouse.execute("select count(*) from observations").fetchone()[0]
        runs = instance.get_runs(dg.RunsFilter.for_backfill(backfill.backfill_id))
        return len(runs) >= 2 and all(run.is_finished for run in runs) and [Run(instance, r.run_id) for r in runs]

    runs = wait_for(read_until_the_runs_end, "the backfill's runs", seconds=400, pause=1)
    assert [run.succeeds() for run in runs] == [True] * 2
    for run in runs:
        (pod,) = run.pods()
        assert pod["spec"]["serviceAccountName"] == "chromantis-worker"
        trained = [e.partition for e in run.events("ASSET_MATERIALIZATION") if e.step_key == "forecasters"]
        assert [key.split("|")[1] for key in sorted(trained)] == ["0", "1", "0", "1"]

    starts, ends = zip(*(run.training_interval() for run in runs), strict=True)
    assert any(max(starts) < at < min(ends) for at in answers), "no query was answered while both pods trained"
    print("Seconds from launching each step's pod to its start:", *(run.pod_delays() for run in runs))
    (rows,) = set(answers.values())
    assert rows > 0

    done = chromantis(laptop_home, "study", file)
    assert done.returncode == 0, done.stderr
    forecasts = list((shared_home.path / "forecasts").rglob("*.safetensors"))
    assert len(forecasts) == 8
    assert_same_arrays(forecasts, shared_home, laptop_home)


def test_an_evicted_training_pod_is_retried_and_reuses_its_finished_fits(
    instance, shared_home, laptop_home, chromantis, tmp_path
):
    quick, slow = fold(shared_home, "quick"), fold(shared_home, "slow", width=24, **FEW_SECONDS)
    earlier = fit_folders(shared_home)
    run = Run.train(instance, quick, slow)
    (pod,) = wait_for(run.pods, "the training pod")
    wait_for(lambda: len(fit_folders(shared_home) - earlier) == 2, "the first stack", pause=0.05)
    finished = {folder: folder.stat().st_mtime_ns for folder in fit_folders(shared_home) - earlier}
    evict(pod)

    assert run.succeeds()
    (reason,) = run.errors("STEP_UP_FOR_RETRY")
    assert "evicted" in reason or "exit code 143" in reason
    reused = {e.partition: e.materialization.metadata["reused"].value for e in run.events("ASSET_MATERIALIZATION")}
    assert reused == {f"{quick}|0": True, f"{quick}|1": True, f"{slow}|0": False, f"{slow}|1": False}
    assert {folder: folder.stat().st_mtime_ns for folder in finished} == finished
    assert not list(shared_home.path.rglob("*.tmp"))

    shutil.copytree(shared_home.path / "recipes", laptop_home.path / "recipes", dirs_exist_ok=True)
    for recipe in ("quick", "slow"):
        done = chromantis(laptop_home, "backtest", "--season", worlds.SEASON, "--recipe", recipe, "--out", tmp_path)
        assert done.returncode == 0, done.stderr
    weights = [folder / "fit.safetensors" for folder in fit_folders(shared_home) - earlier]
    assert len(weights) == 4
    assert_same_arrays(weights, shared_home, laptop_home)


def test_a_run_survives_losing_its_own_pod_together_with_the_training_pod(instance, shared_home):
    key = fold(shared_home, "drained", width=20, **FEW_SECONDS)
    run = Run.train(instance, key, key)
    wait_for(lambda: run.events("STEP_START"), "training to start")
    for pod in run.pods("app.kubernetes.io/part-of=dagster"):
        evict(pod)
    assert run.succeeds()
    assert instance.count_resume_run_attempts(run.id) == 1
    assert len(run.events("STEP_UP_FOR_RETRY")) == 1
    assert len(run.events("ASSET_MATERIALIZATION")) == 2


def test_the_slot_of_a_terminated_run_goes_to_the_production_run_first(instance, shared_home):
    endless, tiny = fold(shared_home, "endless", **FOR_EVER), fold(shared_home, "tiny")
    assert instance.event_log_storage.get_concurrency_info("training").slot_count == 2  # as the settings say
    instance.event_log_storage.set_concurrency_slots("training", 1)
    blocker = Run.train(instance, endless, endless)
    wait_for(lambda: blocker.events("STEP_START"), "training to start")
    research, production = Run.train(instance, tiny, tiny), Run.train(instance, tiny, tiny, priority=10)
    blocker.terminate()
    wait_for(lambda: not blocker.pods(), "the terminated run's pod to go", seconds=60)
    assert production.succeeds()
    assert research.succeeds()
    assert production.training_interval()[1] < research.training_interval()[0]
    instance.event_log_storage.set_concurrency_slots("training", 2)


def training_pods_of(instance, parent):
    """Those of the runs that `parent` queued for its fits, which must have succeeded."""
    runs = [Run(instance, run.run_id) for run in instance.get_runs(dg.RunsFilter(tags={AWAITED_BY_TAG: parent.id}))]
    assert all(run.succeeds() for run in runs)
    return [(pod, run) for run in runs for pod in run.pods()]


def test_a_release_is_trained_in_a_pod_and_equals_a_local_one(instance, shared_home, laptop_home):
    day, earlier = worlds.ROUNDS[0], fit_folders(shared_home)
    config = {"ops": {"release": {"config": {"reference_date": str(day)}}}}
    set_up_production(shared_home)
    run = Run.launch(instance, "__ASSET_JOB", {}, config, assetSelection=[{"path": ["release"]}])
    assert run.succeeds(), run.errors()

    ((pod, fitting),) = training_pods_of(instance, run)
    assert pod["spec"]["serviceAccountName"] == "chromantis-worker"
    made = [e.materialization for e in fitting.events("ASSET_MATERIALIZATION") if e.step_key == "forecasters"]
    reused = [entry.value for one in made for name, entry in one.metadata.items() if name.endswith("reused")]
    assert reused == [False] * 3  # the mixture's two members, and the recipe of the peaks
    assert len(fit_folders(shared_home) - earlier) == 3
    local = Blueprint(Workspace.open(set_up_production(laptop_home))).fit(day)
    assert Releases(shared_home).current == local.name  # which holds the hashes of its fits


def test_a_forecast_with_no_release_has_a_pod_train_one(instance, shared_home):
    day = str(worlds.ROUNDS[1])
    worlds.save_recipe(set_up_production(shared_home), "unreleased", seeds=1, width=28)
    config = {"ops": {"production_forecast": {"config": {"recipe": "unreleased"}}}}
    run = Run.launch(instance, "production", {"dagster/partition": day}, config)
    assert run.succeeds(), run.errors()
    assert training_pods_of(instance, run)
    assert Submission.of(shared_home, worlds.ROUNDS[1]).record.release.startswith(f"unreleased-{day}")
    assert list((shared_home.path / "outbox").rglob(f"{day}-*.csv"))


def test_a_pod_that_runs_too_long_fails_with_the_reason(instance, shared_home):
    key = fold(shared_home, "endless", **FOR_EVER)
    run = Run.train(instance, key, key, run_seconds=10)
    assert not run.succeeds()
    assert "stopped at the time limit of 10 s" in run.errors()[0]
    assert not run.events("STEP_UP_FOR_RETRY")


@pytest.fixture
def gpu_settings(instance):
    """Each new run reads the settings afresh. The image stays the one without CUDA."""

    def use(overlay):
        apply([stand_ins.for_one_node(Manifests.render(OVERLAYS / overlay)).named("ConfigMap", "chromantis-settings")])

    use("gpu")
    yield
    use("cpu")


def advertise_gpus(count):
    status = {"status": {field: {"nvidia.com/gpu": str(count)} for field in ("capacity", "allocatable")}}
    kubectl("patch", "node/127.0.0.1", "--subresource", "status", "--patch", json.dumps(status))


def test_a_pod_that_cannot_be_scheduled_fails_with_the_reason(instance, shared_home, gpu_settings):
    advertise_gpus(0)
    key = fold(shared_home, "homeless", width=8)
    run = Run.train(instance, key, key, start_seconds=5)
    assert not run.succeeds()
    assert "did not start within 5 s" in run.errors()[0]
    assert "Insufficient nvidia.com/gpu" in run.errors()[0]
    wait_for(lambda: not run.pods(), "the pending pod to be deleted", seconds=30)


def test_a_pod_that_gets_no_working_gpu_fails_at_once(instance, shared_home, gpu_settings, tmp_path):
    advertise_gpus(1)
    key, earlier = fold(shared_home, "no_device", width=12), fit_folders(shared_home)
    run = Run.train(instance, key, key)
    assert not run.succeeds()
    assert "asked for a GPU, and PyTorch finds none" in run.errors()[0]
    assert not run.events("STEP_UP_FOR_RETRY")
    assert fit_folders(shared_home) == earlier

    pods = run.pods("app.kubernetes.io/part-of=dagster")
    gpus = {
        pod["metadata"]["labels"].get("dagster/op"): pod["spec"]["containers"][0]["resources"]["limits"].get(
            "nvidia.com/gpu"
        )
        for pod in pods
    }
    assert gpus == {None: None, "forecasters": "1"}
    assert_restricted(pods, tmp_path)


def assert_restricted(pods, folder):
    """The shipped namespace would have admitted them."""
    apply(Manifests.render(own_overlay(folder, "gpu", namespace="strict")).of_kind("Namespace", "ServiceAccount"))
    metadata = {"name": "copy", "namespace": "strict"}
    apply([pod | {"metadata": metadata, "spec": stand_ins.as_shipped(pod["spec"])} for pod in pods], "--dry-run=server")


def test_the_services_stayed_up_and_no_backfill_is_left_open(instance):
    """Last, because Dagster takes up to a minute to notice that a backfill's runs have ended."""
    wait_for(lambda: all(b.status.name == "COMPLETED_SUCCESS" for b in instance.get_backfills()), "the backfills")
    services = listed("pods", "--selector", "app.kubernetes.io/name in (code, daemon, webserver, postgres)")
    assert [pod["status"]["containerStatuses"][0]["ready"] for pod in services] == [True] * 4
    kubectl("exec", "deployment/daemon", "--", "dagster-daemon", "liveness-check")
